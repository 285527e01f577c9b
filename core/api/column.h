#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace gpserve {

// How the cells of a table are written. Notation in gpserve.proto explains each member.
struct Notation {
  std::vector<std::string> na = {};
  std::string date_format = {};
  std::string decimal_mark = {};
  std::vector<std::string> not_na = {};
};

// One named column, of numbers or of text. NaN and empty text are missing. One that has both, of
// one length, counts as text, but a cell whose number is not NaN is that number in any notation.
struct Column {
  std::string name;
  std::vector<double> numbers = {};
  std::vector<std::string> text = {};
  bool verbatim = false;  // Words such as NA are categories like any other.

  bool is_text() const { return !text.empty(); }
  size_t size() const { return is_text() ? text.size() : numbers.size(); }

  template <typename Indices>
  Column WithRows(const Indices& rows) const {
    Column part{.name = name, .verbatim = verbatim};
    for (const size_t row : rows) {
      if (is_text()) part.text.push_back(text[row]);
      if (!numbers.empty()) part.numbers.push_back(numbers[row]);
    }
    return part;
  }
};

}  // namespace gpserve
