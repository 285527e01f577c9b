#pragma once

#include <string>
#include <vector>

#include "core/data/table.h"

// The rows of a table that are there for a person to read, and are not data.
namespace gpserve {

// For each row, whether it repeats the header, or is the last and is labelled as a total.
std::vector<bool> FindFurniture(const std::vector<Column>& columns, size_t rows);

// Leaves those rows out of a table that has been read since, or else a last row that holds the sums
// of the others, and says so.
void DropFurniture(const std::vector<bool>& furniture, Table& table,
                   std::vector<std::string>& warnings);

}  // namespace gpserve
