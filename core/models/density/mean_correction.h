#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/distribution/distribution.h"

namespace gpserve {

// Tilts each distribution to move its mean. Some models of format 2 have one.
struct MeanCorrection {
  using Visitor = absl::FunctionRef<void(const Distribution&)>;
  static MeanCorrection Load(RecordReader saved);
  Record Save() const { return RecordOf("means", means, "changes", changes); }

  void Apply(const Distribution& distribution, Visitor visit) const;

  // At these means, in order, the tilt aims at these relative changes. It is linear in between.
  std::vector<double> means = {};
  std::vector<double> changes = {};
};

}  // namespace gpserve
