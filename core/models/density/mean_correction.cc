#include "core/models/density/mean_correction.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

// The value at x of the broken line through some points, which is flat beyond them.
double Interpolate(std::span<const double> xs, std::span<const double> ys, double x) {
  const auto next = static_cast<size_t>(std::ranges::upper_bound(xs, x) - xs.begin());
  if (next == 0 || next == xs.size()) return next == 0 ? ys.front() : ys.back();
  return std::lerp(ys[next - 1], ys[next], (x - xs[next - 1]) / (xs[next] - xs[next - 1]));
}

void Tilted(const Distribution& distribution, MeanAndVariance moments, double change,
            MeanCorrection::Visitor visit) {
  constexpr double kStrongest = 0.6;
  const TargetShape& shape = distribution.shape();
  const double sd = std::sqrt(moments.variance);
  if (change == 0 || !(sd > 0)) return visit(distribution);
  const double size = std::max(shape.Restore(moments.mean), 0.0) / shape.scale;
  const Tilt tilt{moments.mean, sd, std::clamp(change * size / sd, -kStrongest, kStrongest)};
  const auto [rest, mass] = distribution.rest().Times(tilt);
  if (!rest) return visit(distribution);
  std::vector<double> log_shares(distribution.log_shares().begin(),
                                 distribution.log_shares().end());
  if (!log_shares.empty()) {
    for (size_t k = 0; k < shape.masses.size(); ++k)
      log_shares[k] += tilt.LogFactor(shape.Standardise(shape.masses[k]));
    log_shares.back() += std::log(mass);
    const double total = LogSumExp(log_shares);
    for (double& share : log_shares) share -= total;
  }
  visit(Distribution(shape, *rest, log_shares));
}

}  // namespace

MeanCorrection MeanCorrection::Load(RecordReader saved) {
  MeanCorrection correction{saved.Array("means")};
  correction.changes = saved.Array("changes", correction.means.size());
  RecordReader::Require(std::ranges::is_sorted(correction.means), "means");
  return correction;
}

void MeanCorrection::Apply(const Distribution& distribution, Visitor visit) const {
  if (means.empty()) return visit(distribution);
  const MeanAndVariance moments = distribution.StandardisedMoments();
  Tilted(distribution, moments,
         Interpolate(means, changes, distribution.shape().Restore(moments.mean)), visit);
}

}  // namespace gpserve
