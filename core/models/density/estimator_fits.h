#pragma once

#include <memory>

#include "core/distribution/numeric_target.h"
#include "core/predict/density_estimator.h"
#include "core/train/context.h"

// One function for each kind of estimator. Their scores and evidence are of the standardised
// target.
namespace gpserve {

struct FittedEstimator {
  std::shared_ptr<const DensityEstimator> estimator;
  Report report;
};

FittedEstimator FitLogisticGpMixture(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context);
FittedEstimator FitLatentGp(const TrainingSet& set, const NumericTarget& target,
                            FitContext context);
FittedEstimator FitRegression(const TrainingSet& set, const NumericTarget& target,
                              FitContext context);

}  // namespace gpserve
