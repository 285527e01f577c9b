#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/options.h"
#include "core/data/repeats.h"
#include "core/data/sample.h"
#include "core/data/target.h"
#include "core/data/training_set.h"

namespace gpserve {

// The rows that a fit learns from. Equal ones are one row with their counts added. They are
// shuffled, so that the first rows are a fair sample.
struct TrainingRows {
  RowIndices index;  // into the table
  std::vector<double> observations;
  std::vector<double> counts;   // of independent ones, which are fewer among copies
  std::vector<double> weights;  // the counts, times relative weights of at most 1
  Clusters clusters;            // of copies
  size_t used = 0;              // before any were merged
  size_t dropped = 0;           // for want of a target
  size_t copies = 0;            // the observations that do not count
  Columns identifiers;
  Columns counters;
  Columns texts;  // of free text, which may be among the identifiers too

  size_t size() const { return index.size(); }

  // Puts these pieces of its rows in their place.
  void Rearrange(const std::vector<Piece>& pieces);
  // The values of a column in these rows, leaving out missing ones and any beyond the first `most`.
  std::vector<WeightedValue> Gather(std::span<const double> column, size_t most = SIZE_MAX) const;
};

// The options name the columns of weights and of counts.
//
// `predictors` also has any other columns that tell rows apart.
absl::StatusOr<TrainingRows> ChooseTrainingRows(const Table& table, const Columns& predictors,
                                                const Target& read, const FitOptions& options,
                                                Job& job);

}  // namespace gpserve
