#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpserve::files {

// A file of one column ties under all of these. The first leaves its decimal commas alone.
inline constexpr std::string_view kSeparators = "\t;,|";

// How a file is laid out.
struct Layout {
  char separator = ',';
  size_t titles = 0;  // the number of lines above the header
};

// Chooses the separator and the line under which most of `expected` appear as column names. If none
// does, it goes by the shape of the lines.
Layout ChooseLayout(const std::vector<std::string>& first_lines, std::string_view separators,
                    const std::vector<std::string>& expected);

// For a file without a header.
char ChooseSeparator(const std::vector<std::string>& first_lines, std::string_view separators);

}  // namespace gpserve::files
