#pragma once

#include <optional>
#include <vector>

#include "core/reading/parsing.h"

namespace gpserve {

// Reads a column of numbers with one unit, as in 36 months, or of numbers and bounds such as <0.3.
// A bound is read as the next value beyond it, at the column's own resolution. Words among them are
// strays. Any other column gives nothing, and so does one with so few values that they serve as
// categories.
std::optional<Parsing> ParseMeasurements(const Column& column, CellStyle style, bool allow_bounds,
                                         const MissingMarks& marks, const std::vector<bool>& idle);

}  // namespace gpserve
