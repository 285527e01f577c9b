#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "core/api/options.h"

namespace gpserve {

// The spans have a padded length.
template <typename T>
class RadialLoops {
 public:
  virtual ~RadialLoops() = default;

  // Replaces squared distances by correlations.
  virtual void Correlate(double shape, std::span<T> values) const = 0;
  // Replaces dE/drho by dE/d(r^2), and returns dE/d(shape).
  virtual double PullBack(double shape, std::span<const T> squared_distances,
                          std::span<T> gradient) const = 0;
};

// A correlation rho as a function of the squared distance r^2, and of at most one shape parameter.
struct KernelFamily {
  int stored_number = 0;        // what model files call it, for ever
  const char* shape_name = "";  // in a fit's summary; empty if it has none
  double least_shape = 0;
  double most_shape = INFINITY;
  std::tuple<const RadialLoops<float>*, const RadialLoops<double>*> loops;

  template <typename T>
  const RadialLoops<T>& Loops() const {
    return *std::get<const RadialLoops<T>*>(loops);
  }
};

// A normal prior on the logarithm of a hyperparameter, cut off at two limits.
struct Prior {
  double centre = 0;
  double spread = 0;  // 0 fixes the value
  double low = -INFINITY;
  double high = INFINITY;
};

// The root of a kernel's spectral density in one dimension, at one frequency.
struct SpectralPoint {
  double log_sd = 0;  // up to a constant
  double slope = 0;   // of that, in the log of the inverse length scale
};
using SpectralDensity = std::function<SpectralPoint(double squared_frequency)>;

// A kernel as a user asks for it, before anything is learned.
struct KernelChoice {
  const KernelFamily* family = nullptr;
  double shape = 0;
  Prior shape_prior = {};    // its centre is taken from the shape
  SpectralDensity spectrum;  // for the axes that are expanded in cosines: a density's y and u
};

#define GPSERVE_DECLARE_KERNEL(name) KernelChoice name##Kernel();
GPSERVE_FOR_EACH_KERNEL(GPSERVE_DECLARE_KERNEL)
#undef GPSERVE_DECLARE_KERNEL

// With a `spread`, the order is learned.
KernelChoice MaternKernel(double order, double spread = 0);
// In the order of the enumerators that follow Kernel::kAuto.
const std::vector<KernelChoice>& NamedKernels();
inline const KernelChoice& KernelNamed(Kernel name) {
  return NamedKernels().at(static_cast<size_t>(name) - 1);
}

}  // namespace gpserve
