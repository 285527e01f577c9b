#pragma once

#include <memory>

#include "core/models/density/conditional_distribution.h"
#include "core/recipe/recipe.h"

namespace gpserve {

struct FittedDensity {
  ConditionalDistribution conditional;
  std::shared_ptr<const DensityEstimator> baseline;  // takes no features
  Report report;                                     // in the target's own units
  Vector baseline_scores;                            // held out, of the first rows

  // The log score of each row's target.
  Vector Scores(const TrainingSet& rows) const { return conditional.Scores(rows); }
  // From now on it ignores the predictors.
  void GiveWayToBaseline();
};

// The rounding and the point masses that the set's targets show, if the task has any.
TargetShape ShapeOf(const TrainingSet& set, const FitOptions& options);
FittedDensity FitDensity(const TrainingSet& set, const TargetShape& shape, FitContext context,
                         Engine engine = Engine::kGp);
// That of the targets alone. It takes any features, and ignores them.
FittedDensity FitBareDensity(const TrainingSet& set, const TargetShape& shape, FitContext context);

// The ways in which a structural model can describe a target.
enum class Description : uint8_t { kCounts, kLocation };
// Those that suit the set. There are none if a GP can do all that they could.
std::vector<Description> DescriptionsOf(const TrainingSet& set, const TargetShape& shape,
                                        const FitOptions& options);
// The result has no baseline.
FittedDensity FitStructuralDensity(const TrainingSet& set, const TargetShape& shape,
                                   Description description, FitContext context);

}  // namespace gpserve
