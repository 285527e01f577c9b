#pragma once

#include "core/fit/context.h"
#include "core/model/input_space.h"

namespace gpserve {

// Summarises where the rows lie, in a metric that counts each feature by its share of the
// relevance.
Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context);

}  // namespace gpserve
