#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpserve {

// A date, which may have a time and a zone, in days since 1970. Without a zone it is UTC. `format`
// is "dmy", "mdy", "ymd", or a pattern as for strptime. In any format, it reads a date that starts
// with its whole year, or names its month in English. A year of two digits is the first such from
// `first_year` on.
std::optional<double> ParseDate(std::string_view cell, std::string_view format,
                                int first_year = 1969);

// How far the clock of a date is ahead of UTC, in days, if it ends in an offset such as +01:00.
std::optional<double> OffsetOf(std::string_view cell);

int YearOf(double days);

// A day of one month, or of every month if that is 0. Day -1 is the last.
struct CalendarDay {
  int month = 0;
  int day = 1;

  auto operator<=>(const CalendarDay&) const = default;
};

// What a date is: in its own month, in any month, and counted from the end of any month.
std::array<CalendarDay, 3> CalendarDaysOf(double days);

// The date that a number such as 20240131 spells, if any.
std::optional<double> DateOfDigits(double digits);

// Whether the cell is a date that means the same in any format.
bool IsPlainDate(std::string_view cell);

// A time of day or a duration, in days: 18:30, 6:30 PM, 18.30.00, -36:00:00 or 2 days 06:00:00.
std::optional<double> ParseTime(std::string_view cell);

// Days since 1970 as ISO 8601, to the second, and without a time at midnight.
std::string FormatDate(double days);

}  // namespace gpserve
