#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the text of one cell means.
namespace gpserve::client {

// Empty, or a spelling of "no value" such as NA.
bool IsMissing(std::string_view cell);

// A number with a decimal point or a decimal comma, and no other decoration.
std::optional<double> ParseNumber(std::string_view cell);

// An ISO 8601 date, time of day or both, in days since 1970. Without a zone it is UTC.
std::optional<double> ParseDate(std::string_view cell);

// Such days as ISO 8601, to the second, and without a time at midnight.
std::string FormatDate(double days);

// Whether a cell that ParseDate reads has no date.
bool IsTimeOfDay(std::string_view cell);

// Whether a person would read a number, as in $1,234.50 or 12%.
bool ResemblesNumber(std::string_view cell);

// Whether a person would read a date, as in 1/2/2024 or 1 Feb 2024.
bool ResemblesDate(std::string_view cell);

}  // namespace gpserve::client
