#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/predict/density_estimator.h"

namespace gpserve {

// A regression whose noise is Student's t.
class HeavyTailed final : public DensityEstimator {
 public:
  static constexpr const char* kName = "heavy-tailed";

  // The regression's normals describe the bulk of the errors.
  HeavyTailed(std::shared_ptr<const DensityEstimator> regression, double degrees)
      : regression_(std::move(regression)), degrees_(degrees) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override {
    return WithHeavyTails(regression_->Predict(block, shape));
  }
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override {
    return WithHeavyTails(regression_->Draw(row, row_context, count, shape));
  }
  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override {
    return regression_->Latent(block, kind);
  }
  const LatentFunction* latent_function() const override { return regression_->latent_function(); }
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override {
    return regression_->LoadingsAt(row, row_context, group, shape);
  }
  Record Save() const override {
    return RecordOf("law", std::string(kName), "estimator", regression_, "degrees", degrees_);
  }

 private:
  Densities WithHeavyTails(Densities normals) const;

  std::shared_ptr<const DensityEstimator> regression_;
  double degrees_;
};

// Whether some targets lie so far out that Gaussian noise, whose held-out scores these are, may
// have been spoilt by them.
bool HasOutliers(const TrainingSet& set, const Vector& scores);

// The centre and the scale of the targets that no wide gap cuts off.
TargetShape ShapeOfBulk(const TrainingSet& set);

// By iteratively reweighted least squares: `fit` is a Gaussian regression on that shape. Every row
// is scored by its own target.
FittedEstimator FitHeavyTailed(const TrainingSet& set, const TargetShape& shape,
                               absl::FunctionRef<FittedEstimator(const TrainingSet&)> fit,
                               Job& job);

}  // namespace gpserve
