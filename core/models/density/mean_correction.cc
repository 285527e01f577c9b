#include "core/models/density/mean_correction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/math/special.h"
#include "core/train/totals.h"

namespace gpserve {
namespace {

constexpr size_t kParts = 5;

// The changes whose effect on each row's mean is measured. Between them it is taken to be linear.
constexpr std::array kProbes = {-4.0, -1.2, -0.3, 0.0, 0.3, 1.2, 4.0};

// The value at x of the broken line through some points, which is flat beyond them.
double Interpolate(std::span<const double> xs, std::span<const double> ys, double x) {
  const auto next = static_cast<size_t>(std::ranges::upper_bound(xs, x) - xs.begin());
  if (next == 0 || next == xs.size()) return next == 0 ? ys.front() : ys.back();
  return std::lerp(ys[next - 1], ys[next], (x - xs[next - 1]) / (xs[next] - xs[next - 1]));
}

void Tilted(const Distribution& distribution, MeanAndVariance moments, double change,
            MeanCorrection::Visitor visit) {
  constexpr double kStrongest = 1.5;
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

// The totals of each fifth of the rows, in the given order, and then of them all.
std::array<Totals, kParts + 1> TotalsByPart(const TrainingSet& set, const std::vector<Index>& order,
                                            const Vector& means) {
  std::array<Totals, kParts + 1> totals;
  for (size_t rank = 0; const Index row : order) {
    totals[kParts * rank++ / order.size()].Add(set, row, means[row]);
    totals.back().Add(set, row, means[row]);
  }
  return totals;
}

bool Agree(const std::array<Totals, kParts + 1>& totals) {
  return std::ranges::all_of(totals, [](const Totals& each) { return each.Correction() == 1; });
}

}  // namespace

MeanCorrection MeanCorrection::Fit(const TrainingSet& set, Predictions predictions) {
  Vector means(set.rows());
  predictions([&](Index row, const Distribution& each) { means[row] = each.Mean(); });
  std::vector<Index> order(static_cast<size_t>(set.rows()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) { return means[row]; });
  // A model that gives all rows one mean has no fifths.
  const bool flat = means[order.front()] == means[order.back()];
  const auto totals_of = [&](const Vector& predicted) {
    auto totals = TotalsByPart(set, order, predicted);
    if (flat) totals.fill(totals.back());
    return totals;
  };
  if (order.size() < 4 * kParts || Agree(totals_of(means))) return {};

  Matrix probed(set.rows(), kProbes.size());
  predictions([&](Index row, const Distribution& each) {
    const MeanAndVariance moments = each.StandardisedMoments();
    for (Index k = 0; const double change : kProbes)
      Tilted(each, moments, change,
             [&](const Distribution& tilted) { probed(row, k++) = tilted.Mean(); });
  });
  MeanCorrection correction{{}, std::vector<double>(kParts)};
  for (size_t part = 0; part < kParts; ++part)
    correction.means.push_back(means[order[((2 * part) + 1) * order.size() / (2 * kParts)]]);
  for (int round = 0; round < 40; ++round) {
    const auto totals = totals_of(Vector::NullaryExpr(set.rows(), [&](Index row) {
      return Interpolate(kProbes, SpanOf(probed.row(row)),
                         Interpolate(correction.means, correction.changes, means[row]));
    }));
    for (size_t part = 0; double& change : correction.changes) {
      const double wanted = std::log(totals[part++].Correction() * totals.back().Correction());
      change = std::clamp(change + (0.7 * wanted), kProbes.front(), kProbes.back());
    }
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
