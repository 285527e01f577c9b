#pragma once

#include <utility>

#include "core/data/training_set.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// A value is f plus Gaussian noise. Of a censored row, it is only known to be above its own.
class CensoredGaussianLikelihood final : public Likelihood {
 public:
  // The set gives the weights, and says which rows are censored. It must outlive this.
  CensoredGaussianLikelihood(const TrainingSet& set, Vector values)
      : set_(set), values_(std::move(values)) {}

  const Vector& weights() const override { return set_.weights; }
  // A gross outlier is taken to have more noise, so that it pulls no harder than a mild one.
  Derivatives At(Index first, Marginals f) const override;

  // Moves the noise towards that which best explains the first rows.
  void Adapt(const Marginals& held_out);
  double noise() const { return noise_; }

 private:
  const TrainingSet& set_;
  Vector values_;
  double noise_ = 0.3;
};

}  // namespace gpserve
