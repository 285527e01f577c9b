#include "core/models/density/mean_correction.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/order.h"
#include "core/math/special.h"
#include "core/train/totals.h"

namespace gpserve {
namespace {

constexpr size_t kParts = 5;

constexpr std::array kProbes = {-1.5, -0.2, 0.0, 0.2, 1.5};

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

// The log of the factor that the predictions of each fifth of the rows, in this order, still need.
Eigen::ArrayXd Shortfalls(const TrainingSet& set, const std::vector<Index>& order,
                          const Vector& means) {
  std::array<Totals, kParts> parts;
  for (size_t rank = 0; const Index row : order)
    parts[kParts * rank++ / order.size()].Add(set, row, means[row]);
  // A model that gives all rows one mean has no fifths.
  const bool flat = means[order.front()] == means[order.back()];
  const double of_all = Totals(set, means).Correction();
  return Eigen::ArrayXd::NullaryExpr(kParts, [&](Index k) {
    return std::log(of_all * (flat ? 1 : parts[static_cast<size_t>(k)].Correction()));
  });
}

}  // namespace

MeanCorrection MeanCorrection::Fit(const TrainingSet& set, Predictions predictions) {
  constexpr int kPasses = 6;
  constexpr int kSteps = 12;
  Vector plain(set.rows());
  predictions([&](Index row, const Distribution& each) { plain[row] = each.Mean(); });
  std::vector<Index> order = OrderOf(plain);
  if (order.size() < 4 * kParts || (Shortfalls(set, order, plain) == 0).all()) return {};

  MeanCorrection correction{{}, std::vector<double>(kParts)};
  for (size_t part = 0; part < kParts; ++part)
    correction.means.push_back(plain[order[((2 * part) + 1) * order.size() / (2 * kParts)]]);
  const auto change_of = [&](Index row) {
    return Interpolate(correction.means, correction.changes, plain[row]);
  };
  Eigen::Map<Eigen::ArrayXd> changes(correction.changes.data(), kParts);
  for (int pass = 0; pass < kPasses; ++pass) {
    // Each pass measures every row's mean at a few changes near its own, and interpolates between.
    const Vector before = Vector::NullaryExpr(set.rows(), change_of);
    Matrix probed(set.rows(), kProbes.size());
    predictions([&](Index row, const Distribution& each) {
      const MeanAndVariance moments = each.StandardisedMoments();
      for (Index k = 0; const double probe : kProbes)
        Tilted(each, moments, before[row] + probe,
               [&](const Distribution& tilted) { probed(row, k++) = tilted.Mean(); });
    });
    const Eigen::ArrayXd start = changes;
    for (int step = 0; step < kSteps; ++step) {
      const Vector means = Vector::NullaryExpr(set.rows(), [&](Index row) {
        return Interpolate(kProbes, SpanOf(probed.row(row)), change_of(row) - before[row]);
      });
      if (step % 4 == 0) order = OrderOf(means);
      changes = (changes + Shortfalls(set, order, means))
                    .max(start + kProbes.front())
                    .min(start + kProbes.back());
    }
    if ((changes - start).abs().maxCoeff() < 0.05) break;
  }
  return correction;
}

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
