#include "core/distribution/output_warp.h"

#include <algorithm>

#include "core/distribution/sinh_loop.h"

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
  if (knee == 0) {
    const double squeeze = 1 / placement.scale;
    for (size_t j = 0; j < z.size(); ++j) {
      y[j] = placement.mean + (placement.scale * z[j]);
      densities[j] *= squeeze;
    }
    return;
  }
  const auto angle = [&](double u) { return centre + (scale * u); };
  const auto [low, high] = Curved(placement);
  ApplySinh(
      {pivot, knee, angle(placement.mean), scale * placement.scale, {angle(low), angle(high)}}, z,
      y, densities);
}

}  // namespace gpserve
