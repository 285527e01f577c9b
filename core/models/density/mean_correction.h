#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/data/training_set.h"
#include "core/distribution/distribution.h"

namespace gpserve {

// A likelihood hardly sees a far tail, but the mean of an amount does. This tilts each distribution
// just enough for the predicted totals to agree with the observed ones.
struct MeanCorrection {
  using Visitor = absl::FunctionRef<void(const Distribution&)>;
  // Calls visit(row, distribution) for each row of a set, on any thread.
  using Predictions = absl::FunctionRef<void(absl::FunctionRef<void(Index, const Distribution&)>)>;

  // It is empty if the totals agree already, in all and in each fifth by predicted mean.
  static MeanCorrection Fit(const TrainingSet& set, Predictions predictions);
  static MeanCorrection Load(RecordReader saved);
  Record Save() const { return RecordOf("means", means, "changes", changes); }

  void Apply(const Distribution& distribution, Visitor visit) const;

  // At these means, in order, the tilt aims at these relative changes. It is linear in between.
  std::vector<double> means = {};
  std::vector<double> changes = {};
};

}  // namespace gpserve
