#pragma once

#include <utility>

#include "core/distribution/numeric_target.h"
#include "core/predict/density_estimator.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// A structural model plus Gaussian noise.
class StructuralRegression final : public DensityEstimator {
 public:
  static constexpr const char* kName = "structural regression";

  StructuralRegression(StructuralModel model, double noise)
      : model_(std::move(model)), noise_(noise) {}
  StructuralRegression(RecordReader saved, Index dimensions)
      : StructuralRegression(StructuralModel::Load(saved.Child("model"), dimensions, 1),
                             saved.Positive("noise")) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override;
  Record Save() const override {
    return RecordOf("law", std::string(kName), "model", model_, "noise", noise_);
  }

 private:
  StructuralModel model_;
  double noise_;
};

FittedEstimator FitStructuralRegression(const TrainingSet& set, const NumericTarget& target,
                                        FitContext context);

}  // namespace gpserve
