#include "core/fit/naive_forecast.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/special.h"

namespace gpserve {

SeasonalNaive::SeasonalNaive(std::span<const Observation> past, double season, double gap)
    : season_(season), slack_(std::min(gap, season) / 2) {
  for (const Observation& row : past) {
    Add(row, all_);
    Add(row, groups_[row.group]);
  }
  double squares = 0;
  double changes = 0;
  for (const auto& [group, series] : groups_) {
    squares += series.squares;
    changes += series.changes;
  }
  usual_variance_ = changes > 0 ? squares / changes : all_.squares / all_.changes;
}

const SeasonalNaive::Point& SeasonalNaive::Series::Nearest(double time) const {
  const auto next = std::ranges::lower_bound(points, time, {}, &Point::time);
  if (next == points.begin()) return *next;
  return next == points.end() || time - next[-1].time <= next->time - time ? next[-1] : *next;
}

void SeasonalNaive::Add(const Observation& row, Series& series) const {
  std::vector<Point>& points = series.points;
  if (points.empty() || points.back().step < row.step) points.push_back({row.time, row.step});
  const double rate = row.target / row.exposure;
  Point& now = points.back();
  now.mean += (rate - now.mean) / ++now.rows;
  if (points.size() < 2 || row.time - season_ < points.front().time - slack_) return;
  const double before = std::min(row.time - season_, points.end()[-2].time);
  series.squares += Square(rate - series.Nearest(before).mean);
  ++series.changes;
}

RowScore SeasonalNaive::Score(const Observation& later, double rounding_step) const {
  const auto known = groups_.find(later.group);
  const Series& series = known == groups_.end() ? all_ : known->second;
  const Point& last = series.points.back();
  const double seasons = season_ > 0
                             ? std::max(std::ceil((later.time - last.time - slack_) / season_), 1.0)
                             : static_cast<double>(later.step - last.step);
  const double mean = later.exposure * series.Nearest(later.time - (seasons * season_)).mean;
  const double variance = series.squares > 0 ? series.squares / series.changes : usual_variance_;
  const double sd = std::max(later.exposure * std::sqrt(seasons * variance), 1e-100);
  const double z = std::abs(later.target - mean) / sd;

  const double half = rounding_step / sd / 2;
  const double cell = NormalCdf(half - z) - NormalCdf(-half - z);
  const double crps =
      (z * ((2 * NormalCdf(z)) - 1)) + (2 * std::exp(NormalLogPdf(z))) - std::numbers::inv_sqrtpi;
  return {.log_loss = cell > 0 ? std::log(rounding_step / cell) : std::log(sd) - NormalLogPdf(z),
          .crps = sd * crps,
          .covered = NormalCdf(z) <= 0.95 ? 1.0 : 0.0};
}

PastShares::PastShares(std::span<const Observation> past)
    : rows_(static_cast<double>(past.size())) {
  for (const Observation& row : past) {
    ++of_class_[row.target];
    ++of_group_[row.group];
    ++of_both_[{row.group, row.target}];
  }
}

RowScore PastShares::Score(const Observation& later) const {
  const auto rows_of = [](const auto& counts, const auto& key) {
    return counts.contains(key) ? counts.at(key) : 0;
  };
  // Each group starts with one row for each class, shared out as all the rows are.
  const auto prior = static_cast<double>(of_class_.size());
  const double own = rows_of(of_both_, std::pair(later.group, later.target)) +
                     (prior * of_class_.at(later.target) / rows_);
  return {.log_loss = -std::log(own / (rows_of(of_group_, later.group) + prior))};
}

}  // namespace gpserve
