#pragma once

#include <optional>
#include <string_view>

// Recognises plain numbers. Core parses every other kind of cell.
namespace gpserve::files {

// A number with a decimal point or a decimal comma, and no other decoration.
std::optional<double> ParseNumber(std::string_view text);

// A number that loses nothing by travelling as one: it has no comma, no leading zero, and no more
// digits than a double holds.
std::optional<double> ParsePlainNumber(std::string_view cell);

// Whether the point of a plain number could be grouping thousands, as in 1.234.
bool MayGroupThousands(std::string_view number);

}  // namespace gpserve::files
