#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/data/sample.h"
#include "core/models/classifier/classifier.h"
#include "core/predict/density_estimator.h"
#include "core/train/recipe.h"

namespace gpserve {

struct FittedDensity {
  TargetShape shape;
  std::optional<Classifier> shares;
  std::shared_ptr<const DensityEstimator> estimator;
  std::shared_ptr<const DensityEstimator> baseline;
  Report report;           // in the target's own units
  Vector baseline_scores;  // of the same rows as the report's held-out scores
};

// Fits a model of a numeric target, which has one value for each row of the set.
FittedDensity FitDensity(const TrainingSet& set, const std::vector<WeightedValue>& values,
                         FitContext context);

}  // namespace gpserve
