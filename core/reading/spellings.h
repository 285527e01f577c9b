#pragma once

#include <string>
#include <vector>

#include "core/api/column.h"

namespace gpserve {

// Gives the cells of each category its commonest spelling, and makes missing ones empty, but for
// `not_na`. Codes such as a and A stay two if both are common. Returns a note if it merged any.
std::string MergeSpellings(Column& column, const std::vector<std::string>& not_na);

}  // namespace gpserve
