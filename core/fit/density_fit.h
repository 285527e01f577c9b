#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/data/sample.h"
#include "core/fit/context.h"
#include "core/model/classifier.h"
#include "core/model/law.h"

namespace gpserve {

struct FittedDensity {
  TargetShape shape;
  std::optional<Classifier> shares;
  std::shared_ptr<const Law> law;
  std::shared_ptr<const Law> baseline;
  Report report;           // in the target's own units
  Vector baseline_scores;  // of the same rows as the report's held-out scores
};

// Fits a model of a numeric target, which has one value for each row of the set.
FittedDensity FitDensity(const TrainingSet& set, const std::vector<WeightedValue>& values,
                         FitContext context);

}  // namespace gpserve
