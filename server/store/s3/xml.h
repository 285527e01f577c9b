#pragma once

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>
#include <string>

namespace gpserve::server::s3 {

using Tree = boost::property_tree::ptree;

// The element at a path such as "Error.Code". It is empty if it is absent, or the text is not XML.
inline Tree ParseXml(const std::string& text, const char* path) {
  try {
    std::istringstream stream(text);
    Tree document;
    read_xml(stream, document);
    return document.get_child(path);
  } catch (const boost::property_tree::ptree_error&) {
    return {};
  }
}

}  // namespace gpserve::server::s3
