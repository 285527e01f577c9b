#include "core/model/clustered_mean.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/api/limits.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

using Cluster = ClusteredMean::Cluster;
using Clusters = std::map<double, Cluster>;

constexpr size_t kMostClusters = 4096;

void Join(Cluster part, Cluster& whole) {
  whole = {whole.count + part.count, whole.sum + part.sum};
}

// Joins neighbours into at most so many blocks, of about the same count.
Clusters InBlocks(const Clusters& clusters, size_t blocks) {
  double total = 0;
  for (const auto& [key, cluster] : clusters) total += cluster.count;
  Clusters joined;
  double passed = 0;
  double last = -1;
  for (const auto& [key, cluster] : clusters) {
    const double block =
        std::floor((passed + (cluster.count / 2)) / total * static_cast<double>(blocks));
    if (std::exchange(last, block) != block) joined.emplace_hint(joined.end(), key, Cluster());
    Join(cluster, joined.rbegin()->second);
    passed += cluster.count;
  }
  return joined;
}

void AddInOrder(double key, Cluster row, Clusters& clusters) {
  Join(row, clusters[key]);
  if (clusters.size() > kMostClusters) clusters = InBlocks(clusters, kMostClusters / 2);
}

// What some clusters say of the variance of the mean.
struct Spread {
  Spread(const Clusters& clusters, double mean) {
    double count = 0;
    double squared_counts = 0;
    double squares = 0;
    double products = 0;
    for (double last = 0; const auto& [key, cluster] : clusters) {
      const double residual = cluster.sum - (cluster.count * mean);
      count += cluster.count;
      squared_counts += Square(cluster.count);
      squares += Square(residual);
      products += residual * std::exchange(last, residual);
    }
    if (count == 0) return;
    shared = (squared_counts - count) / Square(count);
    degrees = (Square(count) / squared_counts) - 1;
    if (clusters.size() > 1 && degrees > 0) variance = squares / (Square(count) - squared_counts);
    if (squares > 0) autocorrelation = products / squares;
  }

  double variance = 0;
  double degrees = 0;
  double shared = 0;  // the share of the pairs of rows that are in one cluster
  double autocorrelation = 0;
};

// The method of batch means. Blocks are four times as long as the longest that are still
// correlated.
Spread SerialSpread(const Clusters& clusters, double mean, bool cautious) {
  constexpr size_t kFewestBlocks = 4;
  constexpr double kStandardErrors = 2.5;
  size_t chosen = 0;
  for (size_t blocks = clusters.size(); blocks >= 2 * kFewestBlocks; blocks /= 2) {
    const Spread spread(InBlocks(clusters, blocks), mean);
    if (spread.autocorrelation * std::sqrt(spread.degrees + 1) > kStandardErrors)
      chosen = std::max(blocks / 4, kFewestBlocks);
  }
  const Spread finest(clusters, mean);
  if (chosen == 0) return finest;
  Spread spread(InBlocks(clusters, chosen), mean);
  spread.variance *= 1 + (2 * std::max(spread.autocorrelation, 0.0));
  if (!cautious) return spread;
  // A short series hides most of a slow swing, which a first-order autoregression extrapolates.
  const double steps = finest.degrees + 1;
  const double unbiased = finest.autocorrelation + ((1 + (3 * finest.autocorrelation)) / steps);
  const double factor = unbiased < 1 ? std::min((1 + unbiased) / (1 - unbiased), steps) : steps;
  spread.variance = std::max(spread.variance, factor * finest.variance);
  return spread;
}

}  // namespace

void ClusteredMean::Add(double value, const RowScore& row) {
  const double gap = value - mean_;
  count_ += row.count;
  mean_ += gap * row.count / count_;
  squares_ += row.count * gap * (value - mean_);
  const Cluster own{row.count, row.count * value};
  if (!std::isnan(row.time)) {
    AddInOrder(row.time, own, by_time_);
  } else if (!row.tabulated) {
    AddInOrder(count_, own, by_order_);
    NoteTarget(row.target);
  }
  if (std::isnan(row.group)) return;
  if (by_group_.size() < kMostClusters) return Join(own, by_group_[row.group]);
  // Further groups join earlier ones, and a cluster of whole groups is still a cluster.
  const auto near = by_group_.lower_bound(row.group);
  Join(own, (near == by_group_.end() ? by_group_.begin() : near)->second);
}

void ClusteredMean::NoteTarget(double target) {
  rises_ += target > last_target_ ? 1 : 0;
  falls_ += target < last_target_ ? 1 : 0;
  last_target_ = target;
  if (targets_.size() < limits::kClasses) targets_.insert(target);
}

bool ClusteredMean::IsSortedByTarget() const {
  constexpr double kShortestRun = 5;
  const auto runs = static_cast<double>(rises_ + falls_ + 1);
  const bool by_class = rises_ + falls_ < targets_.size() && count_ >= kShortestRun * runs;
  return rises_ == 0 || falls_ == 0 || by_class;
}

ClusteredMean::Estimate ClusteredMean::Result(double assumed_correlation) const {
  // The few series of a forecast are all that there will be, and not a sample of many.
  constexpr size_t kFewestSeries = 5;
  constexpr double kDegreesOfAssumption = 2;
  const double of_a_row = count_ > 1 ? squares_ / (count_ - 1) : 0;
  const double independent = of_a_row / count_;
  struct Term {
    double variance = 0;
    double degrees = 1;
  };
  const auto excess = [&](const Spread& spread, double correlation) {
    const double trust =
        correlation > 0 ? spread.degrees / (spread.degrees + kDegreesOfAssumption) : 1;
    return Term{std::lerp(correlation * of_a_row * std::max(spread.shared, 0.0),
                          std::max(spread.variance - independent, 0.0), trust),
                std::max(spread.degrees, 1.0)};
  };
  const bool timed = !by_time_.empty();
  Term of_groups;
  Term of_time;
  if (!timed || by_group_.size() >= kFewestSeries)
    of_groups = excess({by_group_, mean_}, assumed_correlation);
  if (timed || !IsSortedByTarget())
    of_time = excess(SerialSpread(timed ? by_time_ : by_order_, mean_, assumed_correlation > 0),
                     assumed_correlation);
  // Rows are often in the order of their groups, which must not count twice.
  if (!timed) (of_groups.variance < of_time.variance ? of_groups : of_time) = {};

  const double variance = independent + of_groups.variance + of_time.variance;
  if (!(variance > 0)) return {mean_, 0, 1, count_};
  // Satterthwaite's degrees of freedom.
  double doubt = 0;
  for (const Term term : {Term{independent, std::max(count_ - 1, 1.0)}, of_groups, of_time})
    doubt += Square(term.variance / variance) / term.degrees;
  return {mean_, variance, std::min(1 / doubt, std::max(count_ - 1, 1.0)), of_a_row / variance};
}

}  // namespace gpserve
