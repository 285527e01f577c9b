#pragma once

#include <string>
#include <vector>

#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// How to get the cells out of a file.
struct FileOptions {
  std::string encoding;  // UTF-8 if empty
  std::string sheet;     // of a workbook: its name, or its number from 1
  bool no_header = false;
};

// Where rows come from, as the user said it.
struct Source {
  std::vector<std::string> arguments;  // a file, or COLUMN=VALUE
  FileOptions file;
  v1::Notation notation;
};

}  // namespace gpserve::client
