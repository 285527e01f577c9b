#pragma once

#include "core/predict/input_space.h"
#include "core/train/recipe.h"

namespace gpserve {

// Summarises where the rows lie, in a metric that counts each feature by its share of the
// relevance.
Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context);

}  // namespace gpserve
