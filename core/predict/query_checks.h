#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "core/api/queries.h"

namespace gpserve {

// These refuse what makes no sense, and answers past the limits.
absl::Status CheckQuery(const ClassQuery& query, size_t rows, size_t classes);
absl::Status CheckQuery(const DensityQuery& query, size_t rows);
absl::Status CheckAnswerSize(size_t rows, size_t values_per_row);

}  // namespace gpserve
