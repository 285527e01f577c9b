#include "core/insight/sample_design.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kNegligible = 1e-9;
constexpr double kFarthestTime = 1e100;  // so that sums of their differences are finite

}  // namespace

SampleDesign::SampleDesign(const Vector& counts, const Vector& times, const Vector& groups)
    : rows_(counts.sum()),
      shares_(counts / rows_),
      own_pairs_(shares_.cwiseProduct(shares_.cwiseMin(1 / rows_))),
      times_(times.size() > 0 ? times : Vector(0 * counts)),
      keys_(groups.size() > 0 ? groups : Vector(0 * counts)),
      by_time_(Iota(counts.size())),
      pairs_(1 - own_pairs_.sum()),
      pairs_in_groups_(-own_pairs_.sum()) {
  times_ = times_.cwiseMax(-kFarthestTime).cwiseMin(kFarthestTime);
  // In a panel's own order, some lags would pair a group only with itself.
  Random(0).Shuffle(by_time_);
  std::ranges::stable_sort(by_time_, {}, [&](Index i) { return times_[i]; });
  by_group_ = by_time_;
  std::ranges::stable_sort(by_group_, {}, [&](Index i) { return keys_[i]; });
  for (const Index i : by_group_) {
    if (groups_.empty() || groups_.back().key != keys_[i]) groups_.push_back({keys_[i]});
    groups_.back().share += shares_[i];
    groups_.back().rows.push_back(i);
  }
  for (const Group& group : groups_) pairs_in_groups_ += Square(group.share);
}

Vector SampleDesign::Standardized(const Vector& values) const {
  const Vector centred = values.array() - Mean(values);
  const double sd = std::sqrt(Mean(centred.cwiseAbs2()));
  return centred * (sd > kNegligible ? 1 / sd : 0);
}

RowCorrelation SampleDesign::Estimate(const Vector& values, Index lags) const {
  const Vector z = Standardized(values);
  Vector residuals = z;
  double between = 0;  // the sum of products over all pairs within groups
  for (const Group& group : groups_) {
    double sum = 0;
    for (const Index i : group.rows) sum += shares_[i] * z[i];
    for (const Index i : group.rows) residuals[i] -= sum / group.share;
    between += Square(sum);
  }
  RowCorrelation correlation{.within = EstimateSerial(residuals, /*within=*/true, 0, lags)};
  const double pairs_across = pairs_ - pairs_in_groups_;
  if (pairs_across < kNegligible) return correlation;
  // The values sum to 0, so what the groups add to some pairs they take from the others.
  const double baseline = -between / pairs_across;
  correlation.across = EstimateSerial(z, /*within=*/false, baseline, lags);
  if (pairs_in_groups_ > kNegligible) {
    const double inside = (between - own_pairs_.dot(z.cwiseAbs2())) / pairs_in_groups_;
    correlation.intraclass = std::clamp((inside - baseline) / (1 - baseline), 0.0, 1.0);
  }
  return correlation;
}

// The autocorrelation is measured at lags that double, until it is lost in noise. The exponential
// then has its first value and its area.
RowCorrelation::Serial SampleDesign::EstimateSerial(const Vector& values, bool within,
                                                    double baseline, Index lags) const {
  const std::vector<Index>& order = within ? by_group_ : by_time_;
  const double variance = Mean(values.cwiseAbs2());
  if (variance < kNegligible) return {};
  struct Lag {
    double apart = 0;
    double covariance = 0;
  };
  Lag first;
  Lag last;
  double area = 0;
  for (Index lag = 1; lag <= lags; lag *= 2) {
    Lag sums;
    double weight = 0;
    double squares = 0;
    for (auto k = static_cast<size_t>(lag); k < order.size(); ++k) {
      const Index i = order[k - static_cast<size_t>(lag)];
      const Index j = order[k];
      const double pair = (keys_[i] == keys_[j]) == within ? shares_[i] * shares_[j] : 0;
      sums.apart += pair * (times_[j] - times_[i]);
      sums.covariance += pair * values[i] * values[j];
      weight += pair;
      squares += Square(pair);
    }
    if (weight == 0) break;
    const Lag here{sums.apart / weight, std::max((sums.covariance / weight) - baseline, 0.0)};
    const double error = variance * std::sqrt(squares) / weight;
    if (lag == 1 && here.covariance <= 2 * error) break;
    if (lag == 1) first = last = here;
    area += (here.apart - last.apart) * (here.covariance + last.covariance) / 2;
    last = here;
    if (here.covariance <= error) break;
  }
  if (first.covariance == 0) return {};
  // It lasts as long as an AR(1) would, unless it was seen to end sooner.
  const double next =
      std::min(first.covariance / variance, 1 - (1 / static_cast<double>(order.size())));
  const double least = std::min(-first.apart / std::log(next), lags > 1 ? last.apart : INFINITY);
  const double scale = std::max({area / first.covariance, least, 1 / kFarthestTime});
  return {std::min(first.covariance * std::exp(first.apart / scale), variance), scale};
}

double SampleDesign::SumOverPairs(const std::vector<Index>& rows, double scale) const {
  double sum = 0;
  double earlier = 0;  // the shares of the rows so far, each decayed to the present
  for (double time = times_[rows.front()]; const Index i : rows) {
    earlier *= std::exp((time - times_[i]) / scale);
    sum += (shares_[i] * ((2 * earlier) + shares_[i])) - own_pairs_[i];
    earlier += shares_[i];
    time = times_[i];
  }
  return sum;
}

double SampleDesign::MeanOverPairs(const RowCorrelation& correlation) const {
  if (pairs_ < kNegligible) return 0;
  const auto& [intraclass, within, across] = correlation;
  double sum = intraclass * pairs_in_groups_;
  if (across.amplitude > 0) sum += across.amplitude * SumOverPairs(by_time_, across.scale);
  for (const Group& group : groups_) {
    if (within.amplitude > 0) sum += within.amplitude * SumOverPairs(group.rows, within.scale);
    if (across.amplitude > 0) sum -= across.amplitude * SumOverPairs(group.rows, across.scale);
  }
  return std::clamp(sum / pairs_, 0.0, 1.0);
}

double SampleDesign::ShareUnmatched(const SampleDesign& other) const {
  double matched = 0;
  for (const Group& group : groups_) {
    const auto same = std::ranges::lower_bound(other.groups_, group.key, {}, &Group::key);
    if (same != other.groups_.end() && same->key == group.key) matched += group.share * same->share;
  }
  const double apart = MeanOverPairs({.intraclass = 1}) + other.MeanOverPairs({.intraclass = 1});
  return apart > kNegligible ? std::max(1 - (2 * matched / apart), 0.0) : 1;
}

}  // namespace gpserve
