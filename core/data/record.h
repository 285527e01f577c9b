#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpserve {

// A tree of named arrays: the form in which a model leaves core to be stored.
struct Record {
  std::map<std::string, std::vector<double>> doubles;
  std::map<std::string, std::vector<float>> floats;
  std::map<std::string, std::vector<std::string>> texts;
  std::map<std::string, std::vector<Record>> children;

  bool operator==(const Record&) const = default;
};

}  // namespace gpserve
