#include "core/kernel/spectrum.h"

#include <cmath>

namespace gpserve {

FloatMatrix Cosines(const Vector& t, Index frequencies) {
  return FloatMatrix::NullaryExpr(frequencies, t.size(), [&](Index k, Index j) {
    const double angle = std::numbers::pi * static_cast<double>(k + 1) * t[j];
    return static_cast<float>(std::numbers::sqrt2 * std::cos(angle));
  });
}

Spectrum::Spectrum(const SpectralDensity& density, double log_frequency, Index frequencies)
    : slope(frequencies) {
  Eigen::ArrayXd log_sd(frequencies);
  for (Index k = 0; k < frequencies; ++k) {
    const double frequency = static_cast<double>(k + 1) / std::exp(log_frequency);
    const SpectralPoint point = density(frequency * frequency);
    log_sd[k] = point.log_sd;
    slope[k] = point.slope;
  }
  sd = (log_sd - log_sd[0]).max(-15).exp().matrix().normalized();
  slope.array() -= sd.cwiseAbs2().dot(slope);
}

}  // namespace gpserve
