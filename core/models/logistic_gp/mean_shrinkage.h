#pragma once

#include <optional>
#include <span>

#include "core/data/record_reader.h"
#include "core/distribution/curve.h"
#include "core/stack/weighing.h"

namespace gpserve {

// A skewed density's mean rests on its tail, which few rows have shown, so it is noisier than the
// median. This tilts each density, to shrink the gap between the two towards a line in the median.
struct MeanShrinkage {
  // From the curves of held-out rows. Nothing unless it plainly lowers their squared error.
  static std::optional<MeanShrinkage> Fit(std::span<const Curve> curves, const Vector& targets,
                                          const ScoredRows& rows);
  // Nothing if `saved` has no child "shrinkage".
  static std::optional<MeanShrinkage> Of(RecordReader saved);
  Record Save() const {
    return RecordOf("intercept", intercept, "slope", slope, "share", share, "low", low, "high",
                    high);
  }

  void Apply(Curve& curve) const;

  double intercept = 0;
  double slope = 0;
  double share = 0;  // of the way to the line
  double low = 0;    // the line is flat beyond these medians
  double high = 0;
};

}  // namespace gpserve
