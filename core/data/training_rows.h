#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/sample.h"
#include "core/data/table.h"

namespace gpserve {

// The rows that a fit learns from. Identical rows are one row with their weights added, so weight 2
// is exactly the row twice. They are shuffled, so that the first rows are a fair sample.
struct TrainingRows {
  std::vector<uint32_t> index;  // into the table
  std::vector<double> weights;
  size_t used = 0;     // before identical rows were merged
  size_t dropped = 0;  // for want of a target

  size_t size() const { return index.size(); }

  // The values of a column in these rows, leaving out missing ones and any beyond the first `most`.
  std::vector<WeightedValue> Gather(std::span<const double> column, size_t most = SIZE_MAX) const;
};

// `target` is NaN where it is missing. `weight` may be null.
absl::StatusOr<TrainingRows> ChooseTrainingRows(std::span<const Column* const> predictors,
                                                std::span<const double> target,
                                                const Column* weight, uint64_t seed);

}  // namespace gpserve
