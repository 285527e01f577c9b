#pragma once

#include <optional>
#include <string_view>

namespace gpserve {

// A number as people write it: -1234.5, 1 234,5, $1,234.50, (1,234), 12 EUR or 28.36%.
struct Amount {
  double value = 0;
  std::string_view unit = {};  // "%", a currency as the cell has it, or nothing
  bool grouped = false;        // whether a point or a comma separates its thousands
  bool fractional = false;     // whether it has the decimal mark
};

// `decimal_mark` is '.' or ','. The other may separate thousands. The value is finite.
std::optional<Amount> ParseAmount(std::string_view cell, char decimal_mark);

}  // namespace gpserve
