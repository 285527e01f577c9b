#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/encoder.h"
#include "core/data/target.h"
#include "core/data/training_set.h"
#include "core/math/job.h"

namespace gpserve {

// A table, checked and made ready for the mathematics.
struct Prepared {
  Target target;
  TrainingRows rows;
  Encoder encoder;
  TrainingSet set;
  FitSummary summary;  // all that is known before fitting, with the method chosen

  Index classes() const { return target.labels ? std::ssize(target.labels->labels()) : 0; }
  ColumnSummary& SummaryOfFeature(Index feature);
  // Leaves out every column but those whose features these are, in order, and says why.
  void KeepOnly(const std::vector<Index>& features, std::string_view reason);
};

// `memory_bytes` is what the whole fit may take, or 0.
absl::StatusOr<Prepared> Prepare(const Table& table, std::string_view target,
                                 const FitOptions& options, size_t memory_bytes, Job& job);

// Two steps of that, in core/train/features.cc. The first learns the encoder, and returns the
// columns that are to get random effects. The second fills in the set.
struct ManyLevels {
  std::vector<size_t> places;  // among the summary's columns
  std::vector<Levels> levels;
};
absl::StatusOr<ManyLevels> LearnEncodings(const Columns& predictors, Job& job, Prepared& prepared);
absl::Status MakeFeatures(const Table& table, ManyLevels many, Job& job, Prepared& prepared);

}  // namespace gpserve
