#pragma once

#include <numbers>

#include "core/kernel/kernel.h"
#include "core/math/matrix.h"

namespace gpserve {

// A kernel on the unit interval, expanded in cosines.

// sqrt(2) cos(pi k t) at each t, in a row for each k from 1 to `frequencies`.
FloatMatrix Cosines(const Vector& t, Index frequencies);

// The prior standard deviation of each cosine's coefficient.
struct Spectrum {
  Spectrum(const SpectralDensity& density, double log_frequency, Index frequencies);
  // The frequency of a kernel with this length scale in t.
  static double FrequencyOf(double length) { return 1 / (std::numbers::pi * length); }

  Vector sd;     // of unit norm
  Vector slope;  // of log sd in the log frequency
};

}  // namespace gpserve
