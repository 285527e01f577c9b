#pragma once

#include <string>

#include "core/api/column.h"

namespace gpserve {

// Gives the cells of each category its commonest spelling, and makes missing ones empty. Codes such
// as a and A stay two if both are common. Returns a note if it merged any.
std::string MergeSpellings(Column& column);

// A number that must travel among text is padded, 1.234 to 1.2340e0, so that it never passes for
// thousands. As a category it loses that padding.
bool IsPaddedNumber(const std::string& cell);
void UnpadNumbers(Column& column);

}  // namespace gpserve
