#pragma once

#include "core/models/density/conditional_distribution.h"
#include "core/stack/learner.h"

namespace gpserve {

using FittedDensity = Candidate<ConditionalDistribution>;

// The rounding and the point masses that the set's targets show, if the task has any.
TargetShape ShapeOf(const TrainingSet& set, const FitOptions& options);

FittedDensity FitDensity(const TrainingSet& set, const TargetShape& shape, Engine engine,
                         FitContext context);

// A regression whose noise has heavy tails.
FittedDensity FitRobustRegression(const TrainingSet& set, Engine engine, FitContext context);

// The rest are in core/models/density/exposure_fit.cc.

// Whether the targets are whole numbers from 0 up: any such, small ones, and those that are never
// above an exposure that is whole too.
bool AreWhole(const TrainingSet& set);
bool AreSmallCounts(const TrainingSet& set);
bool AreSuccesses(const TrainingSet& set);

FittedDensity FitAsCounts(const TrainingSet& set, Interval bounds, Engine engine,
                          FitContext context);
FittedDensity FitAsSuccesses(const TrainingSet& set, Interval bounds, Engine engine,
                             FitContext context);
// Of the targets over their exposures.
FittedDensity FitAsRates(const TrainingSet& set, Engine engine, FitContext context);

}  // namespace gpserve
