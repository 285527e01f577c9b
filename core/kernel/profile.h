#pragma once

#include <cstdint>
#include <span>

namespace gpserve {

// A kernel is only its radial profile: the correlation rho as a function of the squared distance.
struct Profile {
  enum class Family : uint8_t {
    kSquaredExponential,
    // The smoothness is the order, from 1/2 to 11/2. Between half-integers it blends the two
    // beside.
    kMatern,
    // rho = exp(s - sqrt(s^2 + (1 + s) r^2)) for smoothness s: Matern 1/2 with its peak rounded
    // off, which becomes the squared exponential as s grows.
    kRounded,
  };

  static constexpr double kRoughestOrder = 0.5;
  static constexpr double kSmoothestOrder = 5.5;

  Family family = Family::kSquaredExponential;
  double smoothness = 0;
};

// The spans have a padded length.
template <typename T>
class ProfileLoops {
 public:
  virtual ~ProfileLoops() = default;

  // Replaces squared distances by correlations.
  virtual void Apply(Profile profile, std::span<T> values) const = 0;

  // Replaces dE/drho by dE/d(r^2), and returns dE/d(smoothness).
  virtual double PullBack(Profile profile, std::span<const T> squared_distances,
                          std::span<T> gradient) const = 0;
};

// The loops for this processor.
template <typename T>
const ProfileLoops<T>& Profiles();

}  // namespace gpserve
