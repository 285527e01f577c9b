#pragma once

#include "core/data/training_set.h"
#include "core/distribution/numeric_target.h"

namespace gpserve {

// Independent rows with a smooth target never agree exactly. If such rows come with weights above
// 1, they are copies or survey weights: they say which rows matter more, but taken as replicates
// they would say that there is no noise. Returns the factor that brings those weights to a mean of
// 1, or 1 if the rows could have met by chance, as counts in a few groups do.
double DiscountForCopies(const TrainingSet& set, const NumericTarget& target);

}  // namespace gpserve
