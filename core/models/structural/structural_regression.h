#pragma once

#include <utility>

#include "core/distribution/numeric_target.h"
#include "core/likelihood/group_noise.h"
#include "core/predict/density_estimator.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// A structural model plus Gaussian noise.
class StructuralRegression final : public DensityEstimator {
 public:
  static constexpr const char* kName = "structural regression";

  StructuralRegression(StructuralModel model, double noise, GroupNoise group_noise)
      : model_(std::move(model)), noise_(noise), group_noise_(std::move(group_noise)) {}
  StructuralRegression(RecordReader saved, Index dimensions)
      : StructuralRegression(StructuralModel::Load(saved.Child("model"), dimensions, 1),
                             saved.Positive("noise"), GroupNoise::Of(saved)) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override;
  Record Save() const override {
    return RecordOf("law", std::string(kName), "model", model_, "noise", noise_, "group_noise",
                    group_noise_.factors());
  }

 private:
  double NoiseAt(const RowContext& row) const {
    return noise_ * ToVector(group_noise_.At(row)).mean();
  }

  StructuralModel model_;
  double noise_;
  GroupNoise group_noise_;
};

FittedEstimator FitStructuralRegression(const TrainingSet& set, const NumericTarget& target,
                                        FitContext context);

}  // namespace gpserve
