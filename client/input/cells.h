#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

// The little that the command line itself makes of text. What a cell means is the server's to say.
namespace gpserve::client {

// A number with a decimal point or a decimal comma, and no other decoration.
std::optional<double> ParseNumber(std::string_view text);

// A number that loses nothing by travelling as one: it has no comma, no leading zero, and no more
// digits than a double holds.
std::optional<double> ParsePlainNumber(std::string_view cell);

// Whether the point of a plain number could be grouping thousands, as in 1.234.
bool MayGroupThousands(std::string_view number);

// An ISO 8601 date, time of day or both, in days since 1970. Without a zone it is UTC.
std::optional<double> ParseDate(std::string_view text);

// Such days as ISO 8601, to the second, and without a time at midnight.
std::string FormatDate(double days);

// The ends of FROM:TO, in any order: two numbers, or two such dates.
std::optional<std::pair<double, double>> ParseEnds(std::string_view text);

// What two spellings of a column's name have in common, whatever their case and Unicode form.
std::string FoldedName(std::string_view name);

}  // namespace gpserve::client
