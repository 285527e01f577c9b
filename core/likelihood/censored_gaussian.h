#pragma once

#include <utility>

#include "core/data/training_set.h"
#include "core/likelihood/group_noise.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// A value is f plus Gaussian noise, which may differ between groups. Of a censored row, it is only
// known to be above its own.
class CensoredGaussianLikelihood final : public Likelihood {
 public:
  // The set gives the weights, and says which rows are censored. It must outlive this.
  CensoredGaussianLikelihood(const TrainingSet& set, Vector values)
      : set_(set), values_(std::move(values)), factors_(Vector::Ones(values_.size())) {}

  const Vector& weights() const override { return set_.weights; }
  // A gross outlier is taken to have more noise, so that it pulls no harder than a mild one.
  Derivatives At(Index first, Marginals f) const override;

  // Moves the noise towards that which best explains the first rows.
  void Adapt(const Marginals& held_out);
  double noise() const { return noise_; }
  GroupNoise group_noise() const { return GroupNoise(group_factors_); }
  // Of the first rows, each by the other rows of its group.
  Vector Noises(Index rows) const { return noise_ * factors_.head(rows); }

 private:
  void AdaptGroups(const Marginals& held_out);

  const TrainingSet& set_;
  Vector values_;
  double noise_ = 0.3;
  Vector factors_;  // on that, of each row
  std::vector<double> group_factors_;
};

}  // namespace gpserve
