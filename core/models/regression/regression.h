#pragma once

#include <vector>

#include "core/blend/selected_features.h"
#include "core/distribution/numeric_target.h"
#include "core/predict/density_estimator.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// A GP plus Gaussian noise. An average over several hyperparameter values, or over the completions
// of a row, is the normal with the mixture's mean and variance.
class Regression final : public DensityEstimator, public LatentFunction {
 public:
  static constexpr const char* kName = "regression";

  // The first member is the one at the posterior mode.
  Regression(std::vector<Member> members, SelectedFeatures selection)
      : members_(std::move(members)), selection_(std::move(selection)) {}
  Regression(RecordReader saved, Index dimensions);

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  Record Save() const override {
    return RecordOf("law", std::string(kName), "members", members_, "guide", selection_);
  }

  const LatentFunction* latent_function() const override { return this; }

  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override;
  double Noise() const override;
  const Member& mode() const override { return members_.front(); }

 private:
  std::vector<Member> members_;
  SelectedFeatures selection_;  // its GP selects all the features
};

// Evenly spread draws of a normal function, each with this noise.
Densities NormalDraws(MeanAndVariance function, double noise, Index count);

FittedEstimator FitRegression(const TrainingSet& set, const NumericTarget& target,
                              FitContext context);

}  // namespace gpserve
