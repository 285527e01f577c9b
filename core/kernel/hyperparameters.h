#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/math/lbfgs.h"
#include "core/process/process.h"

namespace gpserve {

// The logarithms of one GP's hyperparameters, each with a Gaussian prior or else fixed.
class Hyperparameters {
 public:
  enum Slot : uint8_t {
    kScale,  // a feature's log length is this plus its offset
    kAmplitude,
    kTrendScale,
    kSmoothness,  // of the profile
    kNoise,       // a regression's noise variance
    kKnee,        // of a regression's output warp
    kFrequency,   // of the kernel in a logistic GP's target
    kOffsets,     // one for each feature, from here on
  };

  struct Prior {
    double centre = 0;
    double spread = 0;  // 0 fixes the value
    double low = -INFINITY;
    double high = INFINITY;
  };

  // Everything starts fixed: the smoothness at the profile's, and the rest at 0.
  Hyperparameters(Profile profile, Trend trend, Index dimensions);

  // Also moves the value to the centre.
  void SetPrior(Index slot, Prior prior);
  void Fix(Index slot, double value) { SetPrior(slot, {.centre = value}); }

  Index size() const { return values_.size(); }
  Index dimensions() const { return size() - kOffsets; }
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
  Profile profile_;
  Trend trend_;
  Vector values_;
  std::vector<Prior> priors_;
};

// The same gradient, in the slots of Hyperparameters.
Vector InSlots(const CovarianceGradient& by);

// An approximate log marginal likelihood, and its gradient in the slots of Hyperparameters.
struct Evidence {
  double value = 0;
  Vector gradient;
};

// Refits at the given values, starting from the last fit, and returns the evidence.
using Refit = absl::FunctionRef<Evidence(const Hyperparameters&)>;

struct Climb {
  int most_steps = 20;
  double first_step = 0.2;
  double longest_step = 0.4;  // sites that are one step stale would lead a longer one astray
  double tolerance = 0.1;     // in nats: stop when steps promise less
  bool offsets = true;        // whether the features' offsets move too
};

// Climbs the log posterior by Rprop, which needs only the signs of the gradient. So it bears sites
// that change between steps, and rounding does not alter its path. It ends with a refit at the
// values that it leaves, and returns that evidence.
Evidence Learn(Refit refit, Climb climb, Job& job, Hyperparameters& hyper);

// Climbs by L-BFGS, which follows ridges far better than Learn but needs an exact evidence.
// `information` is a rough guess at minus its second derivative in each slot.
void Polish(Refit refit, const Vector& information, ModeSearch search, Hyperparameters& hyper);

}  // namespace gpserve
