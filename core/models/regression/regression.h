#pragma once

#include <memory>
#include <vector>

#include "core/predict/density_estimator.h"
#include "core/process/predictor.h"

namespace gpserve {

// A GP plus Gaussian noise. An average over several hyperparameter values, or over the completions
// of a row, is the normal with the mixture's mean and variance.
class Regression final : public DensityEstimator {
 public:
  static constexpr const char* kName = "regression";

  struct Member {
    double weight = 1;
    std::shared_ptr<const Predictor> predictor;
    double noise = 1;  // a variance
  };

  // The first member is the one at the posterior mode.
  explicit Regression(std::vector<Member> members) : members_(std::move(members)) {}
  Regression(RecordReader saved, Index dimensions);

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, Index count, const TargetShape& shape) const override;
  Record Save() const override;

  const std::vector<Member>& members() const { return members_; }

  // The function without the noise, for each row of the block.
  std::vector<MeanAndVariance> Latent(const InputBlock& block,
                                      Variance kind = Variance::kExact) const;

  double Noise() const;

 private:
  std::vector<Member> members_;
};

}  // namespace gpserve
