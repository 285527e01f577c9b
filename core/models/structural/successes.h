#pragma once

#include <string>

#include "core/predict/density_estimator.h"
#include "core/recipe/recipe.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// The successes out of a row's exposure, whose log odds are a structural model.
class Successes final : public DensityEstimator {
 public:
  static constexpr const char* kName = "successes";

  Successes(StructuralModel model, double correlation)
      : model_(std::move(model)), correlation_(correlation) {}
  Successes(RecordReader saved, Index dimensions)
      : Successes(StructuralModel::Load(saved.Child("model"), dimensions, 1),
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

  StructuralModel model_;
  double correlation_;
};

// The report is in the targets' own units.
FittedEstimator FitSuccesses(const TrainingSet& set, FitContext context);

}  // namespace gpserve
