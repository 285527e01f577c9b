#pragma once

#include "core/prepare/preparation.h"

namespace gpserve {

// Looks for cycles in dates and in numbers, and gives each one features. The column that the
// options name as the time, or else the one that explains most as a series, becomes the set's time.
absl::Status FindTimeAxis(const Table& table, Job& job, Prepared& prepared);

}  // namespace gpserve
