#pragma once

#include <vector>

#include "core/api/column.h"

// The rows of a table that are there for a person to read, and are not data.
namespace gpserve {

// For each row, whether it repeats the header, or is the last and is labelled as a total.
std::vector<bool> FindFurniture(const std::vector<Column>& columns, size_t rows);

// Whether the last row holds the sums of the others.
bool EndsInSums(const std::vector<Column>& columns);

}  // namespace gpserve
