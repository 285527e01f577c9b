#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A workbook holds dates, times and percentages as numbers. Only their formats tell them apart.
namespace gpserve::files {

enum class Look : uint8_t { kNumber, kPercent, kDate, kClock, kDuration };

// The formats that need no code, by their numbers in ECMA-376.
Look LookOfBuiltIn(size_t id);
Look LookOfCode(std::string_view code);

// Dates and times are in ISO 8601, to the millisecond, and percentages have their sign.
std::string Shown(double number, Look look, bool counts_from_1904);

}  // namespace gpserve::files
