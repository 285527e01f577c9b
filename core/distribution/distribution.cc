#include "core/distribution/distribution.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {

constexpr double kOffAPoint = 0.02;  // in steps

Distribution::Distribution(const TargetShape& shape, const Continuous& rest,
                           std::span<const double> log_shares)
    : shape_(shape),
      rest_(rest),
      log_shares_(log_shares),
      log_rest_(log_shares.empty() ? 0 : log_shares.back()),
      rest_share_(log_shares.empty() ? 1 : std::exp(log_rest_)) {}

double Distribution::LogScore(double y) const {
  const std::ptrdiff_t mass = shape_.MassAt(y);
  return mass < 0 ? LogDensity(y) : log_shares_[static_cast<size_t>(mass)];
}

double Distribution::LogScore(double y, bool censored) const {
  return censored ? std::log(std::max(1 - Cdf(y), 0x1p-53)) : LogScore(y);
}

double Distribution::Probability(double y) const {
  if (shape_.MassAt(y) >= 0) return std::exp(LogScore(y));
  return shape_.discrete ? shape_.lattice.step * std::exp(LogDensity(y)) : 0;
}

double Distribution::LogDensity(double y) const {
  if (y < shape_.bounds.low || y > shape_.bounds.high) return -INFINITY;
  return log_rest_ + rest_.LogDensity(shape_.Standardise(y)) - std::log(shape_.scale);
}

double Distribution::RestCdf(double y) const {
  if (shape_.discrete && y >= shape_.bounds.low && y < shape_.bounds.high && std::isfinite(y)) {
    // A value that is a point but for the way it was written includes that point.
    return rest_.Cdf(shape_.Standardise(
        shape_.lattice.Cell(y - ((0.5 - kOffAPoint) * shape_.lattice.step)).high));
  }
  if (y <= shape_.bounds.low) return 0;
  return y >= shape_.bounds.high ? 1 : rest_.Cdf(shape_.Standardise(y));
}

double Distribution::RestQuantile(double level) const {
  const double y = SpreadQuantile(level);
  if (!shape_.discrete) return y;
  const auto& [low, high] = shape_.bounds;
  const Lattice& lattice = shape_.lattice;
  const double point = lattice.Nearest(y);
  const double slack = kOffAPoint * lattice.step;
  const double inward =
      (point < low - slack ? lattice.step : 0) - (point > high + slack ? lattice.step : 0);
  return std::clamp(inward == 0 ? point : lattice.Nearest(point + inward), low, high);
}

double Distribution::SpreadQuantile(double level) const {
  const double inside = std::clamp(level, 1e-300, 1 - 0x1p-53);
  return std::clamp(shape_.Restore(rest_.Quantile(inside)), shape_.bounds.low, shape_.bounds.high);
}

double Distribution::Cdf(double y) const {
  if (y >= shape_.bounds.high) return 1;
  double total = rest_share_ * RestCdf(y);
  for (size_t k = 0; k < shape_.masses.size() && shape_.masses[k] <= y; ++k) total += Mass(k);
  return std::min(total, 1.0);
}

Interval Distribution::CdfAround(double y) const {
  if (const std::ptrdiff_t mass = shape_.MassAt(y); mass >= 0) {
    return {Cdf(y) - Mass(static_cast<size_t>(mass)), Cdf(y)};
  }
  const Interval cell = shape_.lattice.Cell(y);
  if (shape_.discrete) return {Cdf(cell.low), Cdf(std::max(shape_.lattice.Nearest(y), y))};
  return {Cdf(cell.low), Cdf(cell.high)};
}

double Distribution::Quantile(double level) const {
  double passed = 0;
  double floor = -INFINITY;
  for (size_t k = 0; k < shape_.masses.size(); ++k) {
    const double value = shape_.masses[k];
    const double below = passed + (rest_share_ * RestCdf(value));
    if (level <= below)
      return std::clamp(RestQuantile((level - passed) / rest_share_), floor, value);
    if (level <= below + Mass(k)) return value;
    passed += Mass(k);
    floor = value;
  }
  return std::max(RestQuantile((level - passed) / rest_share_), floor);
}

MeanAndVariance Distribution::StandardisedMoments() const {
  const MeanAndVariance rest = rest_.Moments();
  double shift = 0;
  double second = rest_share_ * rest.variance;
  for (size_t k = 0; k < shape_.masses.size(); ++k) {
    const double gap = shape_.Standardise(shape_.masses[k]) - rest.mean;
    shift += Mass(k) * gap;
    second += Mass(k) * gap * gap;
  }
  return {rest.mean + shift, std::max(second - Square(shift), 0.0)};
}

double Distribution::Anomaly(double y) const {
  if (y < shape_.bounds.low || y > shape_.bounds.high) return 0;
  const std::ptrdiff_t mass = shape_.MassAt(y);
  if (mass < 0) return rest_share_ * rest_.LowerDensityShare(shape_.Standardise(y));
  const double own = log_shares_[static_cast<size_t>(mass)];
  double total = 0;
  for (const double share : log_shares_) total += share <= own ? std::exp(share) : 0;
  return std::min(total, 1.0);
}

std::vector<double> Distribution::Grid(size_t points) const {
  // The points are evenly spaced in an even blend of y and of its distribution function.
  constexpr double kTail = 2e-4;
  const size_t steps = std::max<size_t>(points, 64);
  std::vector<double> table(steps + 1);
  for (size_t i = 0; i <= steps; ++i) {
    table[i] = SpreadQuantile(
        std::lerp(kTail, 1 - kTail, static_cast<double>(i) / static_cast<double>(steps)));
  }
  const auto blend = [&](size_t i) {
    const double along = (table[i] - table.front()) / (table.back() - table.front());
    return (along + (static_cast<double>(i) / static_cast<double>(steps))) / 2;
  };
  std::vector<double> grid(points);
  for (size_t j = 0, i = 1; j < points; ++j) {
    const double wanted = static_cast<double>(j) / static_cast<double>(points - 1);
    while (i < steps && blend(i) < wanted) ++i;
    const double along = (wanted - blend(i - 1)) / (blend(i) - blend(i - 1));
    grid[j] = std::lerp(table[i - 1], table[i], std::isfinite(along) ? std::min(along, 1.0) : 0);
  }
  return grid;
}

}  // namespace gpserve
