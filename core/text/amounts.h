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

// An amount as a laboratory or a form may give it: <0.3, >=20 or 36 months.
struct Measurement {
  std::string_view amount;
  std::string_view measure = {};  // the unit after it, without the s of a plural
  std::optional<int> side = {};   // of a bound: -1 for <, 1 for >, and 0 for <= and >=
};

std::optional<Measurement> ParseMeasurement(std::string_view cell);

// A column with more distinct cells than this does not hold versions.
inline constexpr size_t kMostVersions = 50;

// What follows the point, if it could count releases: 10 for 3.10, and 0 for a bare 3.
std::optional<int> ReleaseOf(std::string_view cell);

}  // namespace gpserve
