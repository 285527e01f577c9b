#pragma once

#include <string>

#include "core/api/column.h"

namespace gpserve {

// Gives the cells of each category its commonest spelling, and makes missing ones empty. Codes such
// as a and A stay two if both are common. Returns a note if it merged any.
std::string MergeSpellings(Column& column);

}  // namespace gpserve
