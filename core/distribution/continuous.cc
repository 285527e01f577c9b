#include "core/distribution/continuous.h"

#include "core/math/special.h"

namespace gpserve {

double Normal::LogDensity(double y) const {
  return NormalLogPdf((y - mean_) / sd_) - std::log(sd_);
}

double Normal::Cdf(double y) const { return NormalCdf((y - mean_) / sd_); }

double Normal::Quantile(double level) const { return mean_ + (sd_ * NormalQuantile(level)); }

double Normal::LowerDensityShare(double y) const {
  return 2 * NormalCdf(-std::abs(y - mean_) / sd_);
}

}  // namespace gpserve
