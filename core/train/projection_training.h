#pragma once

#include <memory>

#include "core/train/tree_training.h"

namespace gpserve {

struct FittedProjection {
  std::shared_ptr<const ProjectedGp> gp;  // none if the rows cannot be held out
  Matrix held_out;  // for each row of the set, by a fit that has not seen its target
};

// Learns the trees' targets. Its first metric favours the features in which they gained.
FittedProjection FitProjectedGp(const TrainingSet& set, const FittedBlend& trees,
                                FitContext context);

}  // namespace gpserve
