#pragma once

#include <string>

#include "core/models/structural/mean_function.h"
#include "core/predict/density_estimator.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// The successes out of a row's exposure, whose log odds are a mean function.
class Successes final : public DensityEstimator {
 public:
  static constexpr const char* kName = "successes";

  Successes(MeanFunction model, double correlation)
      : model_(std::move(model)), correlation_(correlation) {}
  Successes(RecordReader saved, Index dimensions)
      : Successes(MeanFunction::Load(saved.Child("model"), dimensions),
                  saved.Positive("correlation")) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override;
  Record Save() const override {
    return RecordOf("law", std::string(kName), "model", model_, "correlation", correlation_);
  }

 private:
  Curve CurveOf(double exposure, MeanAndVariance log_odds, const TargetShape& shape) const;

  MeanFunction model_;
  double correlation_;
};

// The report is in the targets' own units.
FittedEstimator FitSuccesses(const TrainingSet& set, Engine engine, FitContext context);

}  // namespace gpserve
