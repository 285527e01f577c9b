#include "core/distribution/output_warp.h"

#include <algorithm>

#include "core/distribution/sinh_loop.h"

namespace gpserve {

OutputWarp OutputWarp::Load(RecordReader saved) {
  const OutputWarp warp{saved.Number("pivot"),
                        saved.Number("knee"),
                        saved.Number("centre"),
                        saved.Positive("scale"),
                        {saved.Number("low"), saved.Number("high")},
                        saved.Has("scales_above") ? saved.Positive("scales_above") : kCurvedScales};
  RecordReader::Require(warp.knee >= 0 && warp.range.low <= warp.range.high, "warp");
  return warp;
}

Record OutputWarp::Save() const {
  return RecordOf("pivot", pivot, "knee", knee, "centre", centre, "scale", scale, "low", range.low,
                  "high", range.high, "scales_above", scales_above);
}

Interval OutputWarp::Curved(const Placement& placement) const {
  return {std::clamp(placement.mean - (kCurvedScales * placement.scale), range.low, range.high),
          std::clamp(placement.mean + (scales_above * placement.scale), range.low, range.high)};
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
