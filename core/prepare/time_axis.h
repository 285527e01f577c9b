#pragma once

#include "core/prepare/preparation.h"

namespace gpserve {

// Looks for cycles in dates and in numbers, and gives each one features. The set's time is the
// column that the options name; or else the date or year that explains most as a series; or else
// the order of the rows, if neighbours are alike.
absl::Status FindTimeAxis(const Table& table, Job& job, Prepared& prepared);

}  // namespace gpserve
