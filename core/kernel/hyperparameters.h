#pragma once

#include <cstdint>
#include <vector>

#include "core/kernel/covariance.h"

namespace gpserve {

// The logarithms of one GP's hyperparameters, each with a prior or else fixed.
class Hyperparameters {
 public:
  enum Slot : uint8_t {
    kScale,  // a feature's log length is this plus its offset
    kAmplitude,
    kTrendScale,
    kShape,      // of the kernel
    kNoise,      // a regression's noise variance
    kKnee,       // of a regression's output warp
    kFrequency,  // of the kernel in a logistic GP's target
    kOffsets,    // one for each feature, from here on
  };

  // Everything starts fixed: the shape at the form's, and the rest at 0.
  explicit Hyperparameters(Covariance form);

  // Also moves the value to the centre.
  void SetPrior(Index slot, Prior prior);
  void Fix(Index slot, double value) { SetPrior(slot, {.centre = value}); }

  Index size() const { return values_.size(); }
  Index dimensions() const { return form_.dimensions(); }
  const Prior& prior(Index slot) const { return priors_[static_cast<size_t>(slot)]; }
  bool is_free(Index slot) const { return prior(slot).spread > 0; }
  std::vector<Index> FreeSlots() const;

  double operator[](Index slot) const { return values_[slot]; }
  const Vector& values() const { return values_; }
  // Stays within the prior's limits, and leaves a fixed value alone.
  void Set(Index slot, double value);

  Covariance covariance() const;
  // Up to a constant.
  double LogPrior() const;
  Vector LogPriorGradient() const;

 private:
  Covariance form_;
  Vector values_;
  std::vector<Prior> priors_;
};

// A gradient, in the slots of Hyperparameters.
Vector InSlots(const CovarianceGradient& by);

// An approximate log marginal likelihood, and its gradient in the slots of Hyperparameters.
struct Evidence {
  double value = 0;
  Vector gradient;
};

}  // namespace gpserve
