#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "core/api/queries.h"
#include "core/data/table.h"

namespace gpserve {

// A table without columns or rows stands for one row for each value of y, or else for one row.
size_t RowsAskedAbout(const Table& table, size_t values_of_y);

// These refuse what makes no sense, and answers past the limits.
absl::Status CheckQuery(const ClassQuery& query, size_t rows, size_t classes);
absl::Status CheckQuery(const DensityQuery& query, size_t rows);

}  // namespace gpserve
