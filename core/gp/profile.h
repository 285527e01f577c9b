#pragma once

#include <span>

#include "core/fit/options.h"

namespace gpserve {

// A kernel is only its radial profile: the correlation rho as a function of the squared distance.
struct Profile {
  Kernel kernel = Kernel::kAdaptive;
  // The adaptive kernel is rho = exp(delta - sqrt(delta^2 + (1 + delta) r^2)): Matern 1/2 at
  // delta = 0, and the squared exponential as delta grows.
  double delta = 0;
};

// The spans have a padded length.
template <typename T>
class ProfileLoops {
 public:
  virtual ~ProfileLoops() = default;

  // Replaces squared distances by correlations.
  virtual void Apply(Profile profile, std::span<T> values) const = 0;

  // Replaces dE/drho by dE/d(r^2), and returns dE/d(delta).
  virtual double PullBack(Profile profile, std::span<const T> squared_distances,
                          std::span<T> gradient) const = 0;
};

// The loops for this processor.
template <typename T>
const ProfileLoops<T>& Profiles();

}  // namespace gpserve
