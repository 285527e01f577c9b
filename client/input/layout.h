#pragma once

#include <string>
#include <vector>

namespace gpserve::client {

// How a file is laid out.
struct Layout {
  char separator = ',';
  size_t header_line = 1;
};

// Chooses the separator and the line under which most of `expected` appear as column names. Among
// equals it takes the one with the most names of any kind, and then the earliest.
Layout ChooseLayout(const std::vector<std::string>& first_lines,
                    const std::vector<std::string>& expected);

// For a file without a header.
char ChooseSeparator(const std::vector<std::string>& first_lines);

}  // namespace gpserve::client
