#include "core/distribution/output_warp.h"

#include <algorithm>

#include "core/math/matrix.h"

namespace gpserve {

constexpr double kCurvedScales = 5;

OutputWarp OutputWarp::Load(RecordReader saved) {
  const OutputWarp warp{saved.Number("pivot"),
                        saved.Number("knee"),
                        saved.Number("centre"),
                        saved.Positive("scale"),
                        {saved.Number("low"), saved.Number("high")}};
  RecordReader::Require(warp.knee >= 0 && warp.range.low <= warp.range.high, "warp");
  return warp;
}

Record OutputWarp::Save() const {
  return RecordOf("pivot", pivot, "knee", knee, "centre", centre, "scale", scale, "low", range.low,
                  "high", range.high);
}

Interval OutputWarp::Curved(const Placement& placement) const {
  const double reach = kCurvedScales * placement.scale;
  return {std::clamp(placement.mean - reach, range.low, range.high),
          std::clamp(placement.mean + reach, range.low, range.high)};
}

double OutputWarp::Standard(double y, const Placement& placement) const {
  if (std::isinf(y)) return y;
  double u = (*this)(y);
  if (const Interval curved = Curved(placement); knee > 0 && (u < curved.low || u > curved.high)) {
    const double end = std::clamp(u, curved.low, curved.high);
    const double angle = centre + (scale * end);
    u = end + ((((y - pivot) / knee) - std::sinh(angle)) / (scale * std::cosh(angle)));
  }
  return (u - placement.mean) / placement.scale;
}

void OutputWarp::Restore(std::span<const double> z, const Placement& placement, std::span<double> y,
                         std::span<double> densities) const {
  using Array = Eigen::Map<Eigen::ArrayXd>;
  Array values(y.data(), std::ssize(y));
  Array heights(densities.data(), std::ssize(y));
  const auto u = placement.mean +
                 (placement.scale * Eigen::Map<const Eigen::ArrayXd>(z.data(), std::ssize(z)));
  if (knee == 0) {
    values = u;
    heights *= 1 / placement.scale;
    return;
  }
  const auto [low, high] = Curved(placement);
  values = centre + (scale * u.max(low).min(high));
  Simd<double>().Exp(y);
  for (size_t j = 0; j < y.size(); ++j) {
    const double at = placement.mean + (placement.scale * z[j]);
    const double inverse = 1 / y[j];
    const double slope = knee * scale / 2 * (y[j] + inverse);
    const double beyond = at - std::min(std::max(at, low), high);
    y[j] = pivot + (knee / 2 * (y[j] - inverse)) + (slope * beyond);
    densities[j] /= placement.scale * slope;
  }
}

}  // namespace gpserve
