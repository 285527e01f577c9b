#pragma once

#include <memory>

#include "core/train/tree_training.h"

namespace gpserve {

struct FittedProjection {
  std::shared_ptr<const ProjectedGp> gp;  // none if it was given up
  Matrix held_out;  // for each row of the set, by a fit that has not seen its target
};

// Whether to go on, given the scores of all the rows and the share of the folds that has given
// them. The rows of other folds have the trees' scores.
using IsPromising = absl::FunctionRef<bool(const Matrix& held_out, double progress)>;

// Learns the trees' targets. Its first metric favours the features in which they gained.
FittedProjection FitProjectedGp(const TrainingSet& set, const FittedBlend& trees,
                                IsPromising is_promising, FitContext context);

}  // namespace gpserve
