#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/messages.h"
#include "files/row_reader.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// Where rows come from, as the user said it.
struct Source {
  std::vector<std::string> arguments;  // a file, or COLUMN=VALUE
  v1::FileFormat file;
  v1::Notation notation;
};

// A command's argument as COLUMN=VALUE, or nothing if it is a file.
std::optional<Assignment> ParseAssignment(const std::string& argument);

// The rows of a file, or of standard input if the path is "-". `expected` is as for RowReader.
RowReader RowsOf(const std::string& path, const v1::FileFormat& format,
                 const std::vector<std::string>& expected);

// One file, or else any number of assignments.
RowReader RowsOf(const Source& source, const std::vector<std::string>& expected);

}  // namespace gpserve::client
