#pragma once

#include <memory>

#include "core/fit/context.h"
#include "core/fit/numeric_target.h"
#include "core/model/law.h"

// One function for each kind of law. Their scores and evidence are of the standardised target.
namespace gpserve {

struct FittedLaw {
  std::shared_ptr<const Law> law;
  Report report;
};

FittedLaw FitLogisticLaw(const TrainingSet& set, const NumericTarget& target, FitContext context);
FittedLaw FitLatentLaw(const TrainingSet& set, const NumericTarget& target, FitContext context);
FittedLaw FitRegressionLaw(const TrainingSet& set, const NumericTarget& target, FitContext context);

}  // namespace gpserve
