#include "core/distribution/curve.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/api/failure.h"
#include "core/math/simd.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// What lies beyond a soft wall, as a share of what would lie there without it.
constexpr double kLeak = 1e-6;

double EighthPower(double x) { return Square(Square(Square(x))); }

}  // namespace

MeanAndVariance MixtureOf(std::span<const MeanAndVariance> parts) {
  const auto count = static_cast<double>(parts.size());
  MeanAndVariance whole;
  for (const MeanAndVariance& part : parts) whole.mean += part.mean / count;
  for (const auto& [mean, variance] : parts)
    whole.variance += (variance + Square(mean - whole.mean)) / count;
  return whole;
}

double Normal::LogDensity(double y) const {
  return NormalLogPdf((y - mean_) / sd_) - std::log(sd_);
}

double Normal::Cdf(double y) const { return NormalCdf((y - mean_) / sd_); }

double Normal::Quantile(double level) const { return mean_ + (sd_ * NormalQuantile(level)); }

double Normal::LowerDensityShare(double y) const {
  return 2 * NormalCdf(-std::abs(y - mean_) / sd_);
}

double Curve::Tail::Density(double distance) const {
  const double fall = reach / (reach + distance);
  return height * fall * EighthPower(fall);
}

double Curve::Tail::MassBeyond(double distance) const {
  return Mass() * EighthPower(reach / (reach + distance));
}

double Curve::Tail::LogDensity(double distance) const {
  return std::log(height) - (9 * std::log1p(distance / reach));
}

double Curve::Tail::DistanceWithMassBeyond(double mass) const {
  return mass < Mass() ? reach * (std::pow(Mass() / mass, 1.0 / 8) - 1) : 0;
}

double Curve::Tail::MassBelow(double density) const {
  return density < height ? Mass() * std::pow(density / height, 8.0 / 9) : Mass();
}

Curve::Curve(std::vector<double> knots, std::vector<double> heights, bool tails, Support support)
    : knots_(std::move(knots)), heights_(std::move(heights)) {
  if (tails) {
    const double middle = knots_[knots_.size() / 2];
    left_ = {heights_.front(), middle - knots_.front()};
    right_ = {heights_.back(), knots_.back() - middle};
  }
  Normalise();
  Confine(support);
}

double Curve::Normalise() {
  cdf_.resize(knots_.size());
  cdf_[0] = left_.Mass();
  for (size_t j = 1; j < knots_.size(); ++j)
    cdf_[j] = (heights_[j - 1] + heights_[j]) * (knots_[j] - knots_[j - 1]) / 2;
  std::partial_sum(cdf_.begin(), cdf_.end(), cdf_.begin());
  const double scale = 1 / (cdf_.back() + right_.Mass());
  if (!std::isfinite(scale) || scale <= 0) {
    throw Failure(absl::InternalError("the model gives no distribution for a row"));
  }
  for (size_t j = 0; j < knots_.size(); ++j) {
    heights_[j] *= scale;
    cdf_[j] *= scale;
  }
  left_.height *= scale;
  right_.height *= scale;
  return 1 / scale;
}

double Curve::Apply(const Tilt& tilt) {
  std::vector<double> factors(knots_.size());
  std::ranges::transform(knots_, factors.begin(), [&](double y) { return tilt.LogFactor(y); });
  Simd<double>().Exp(factors);
  std::ranges::transform(heights_, factors, heights_.begin(), std::multiplies());
  left_.height *= factors.front();
  right_.height *= factors.back();
  return Normalise();
}

Continuous::Tilted Curve::Times(const Tilt& tilt) const {
  auto curve = std::make_shared<Curve>(*this);
  return {curve, curve->Apply(tilt)};
}

// Puts a jump of no height at y, and returns the index of its right side.
size_t Curve::SplitAt(double y) {
  const size_t next = NextKnot(y);
  const auto place = static_cast<std::ptrdiff_t>(next);
  heights_.insert(heights_.begin() + place, 2, DensityBefore(next, y));
  knots_.insert(knots_.begin() + place, 2, y);
  return next + 1;
}

void Curve::Confine(Support support) {
  const auto among_knots = [&](double y) { return y > knots_.front() && y < knots_.back(); };
  const bool low = among_knots(support.low.at);
  const bool high = among_knots(support.high.at);
  if (!low && !high) return;
  const double leak = kLeak * std::max(Cdf(support.high.at) - Cdf(support.low.at), 1e-100);
  const auto damp = [&](size_t first, size_t last, Tail& tail, const Wall& wall) {
    const double factor = wall.hard ? 0 : leak;
    for (size_t j = first; j < last; ++j) heights_[j] *= factor;
    tail.height *= factor;
  };
  if (low) damp(0, SplitAt(support.low.at), left_, support.low);
  if (high) {
    const size_t beyond = SplitAt(support.high.at);
    damp(beyond, knots_.size(), right_, support.high);
  }
  Normalise();
}

Curve Curve::Mix(const Curve& a, const Curve& b, double share_of_b) {
  Curve mixed;
  mixed.knots_.reserve(a.knots_.size() + b.knots_.size());
  mixed.heights_.reserve(a.knots_.size() + b.knots_.size());
  const auto knot = [](const Curve& curve, size_t next) {
    return next < curve.knots_.size() ? curve.knots_[next] : INFINITY;
  };
  // Equal knots are taken together, so a jump that the curves share stays one jump.
  const auto take = [&](const Curve& curve, size_t& next, double y) {
    const bool own = next < curve.knots_.size() && !(curve.knots_[next] > y);
    return own ? curve.heights_[next++] : curve.DensityBefore(next, y);
  };
  for (size_t i = 0, j = 0; i < a.knots_.size() || j < b.knots_.size();) {
    const double y = std::min(knot(a, i), knot(b, j));
    mixed.knots_.push_back(y);
    mixed.heights_.push_back(((1 - share_of_b) * take(a, i, y)) + (share_of_b * take(b, j, y)));
  }
  const Curve& leftmost = a.knots_.front() < b.knots_.front() ? a : b;
  const Curve& rightmost = a.knots_.back() > b.knots_.back() ? a : b;
  if (leftmost.left_.height > 0) mixed.left_ = {mixed.heights_.front(), leftmost.left_.reach};
  if (rightmost.right_.height > 0) mixed.right_ = {mixed.heights_.back(), rightmost.right_.reach};
  mixed.Normalise();
  return mixed;
}

Curve Curve::Average(std::span<const Curve> curves) {
  if (curves.size() == 1) return curves.front();
  const size_t half = curves.size() / 2;
  return Mix(Average(curves.subspan(half)), Average(curves.first(half)),
             static_cast<double>(half) / static_cast<double>(curves.size()));
}

Curve Curve::Moved(double shift, double factor, Support support) const {
  std::vector<double> knots = knots_;
  for (double& knot : knots) knot = shift + (factor * knot);
  return {std::move(knots), heights_, left_.height > 0 || right_.height > 0, support};
}

// A kernel estimate whose bandwidths are distances to near neighbours, so that clusters stay apart.
Curve Curve::SmoothAverage(std::span<const Curve> curves, size_t fewest_neighbours,
                           Support support) {
  constexpr double kQuartilesInSds = 1.349;
  constexpr double kBandwidth = 0.7;
  const size_t neighbour =
      std::min(std::max(NeighboursAmong(curves.size()), fewest_neighbours), curves.size() - 1);
  std::vector<double> medians;
  for (const Curve& curve : curves) medians.push_back(curve.Quantile(0.5));
  std::vector<Curve> widened;
  for (size_t i = 0; i < curves.size(); ++i) {
    std::vector<double> gaps = medians;
    for (double& gap : gaps) gap = std::abs(gap - medians[i]);
    std::ranges::sort(gaps);
    const double sd = (curves[i].Quantile(0.75) - curves[i].Quantile(0.25)) / kQuartilesInSds;
    const double factor = sd > 0 ? std::hypot(1, kBandwidth * gaps[neighbour] / sd) : 1;
    widened.push_back(curves[i].Moved(medians[i] * (1 - factor), factor, support));
  }
  return Average(widened);
}

size_t Curve::NextKnot(double y) const {
  // The last knot belongs to the cell before it.
  if (y == knots_.back()) return knots_.size() - 1;
  return static_cast<size_t>(std::ranges::upper_bound(knots_, y) - knots_.begin());
}

double Curve::DensityBefore(size_t next, double y) const {
  if (next == 0) return left_.Density(knots_.front() - y);
  if (next == knots_.size()) return right_.Density(y - knots_.back());
  const double along = (y - knots_[next - 1]) / (knots_[next] - knots_[next - 1]);
  return ((1 - along) * heights_[next - 1]) + (along * heights_[next]);
}

double Curve::Density(double y) const {
  size_t next = NextKnot(y);
  if (next == 0 || knots_[next - 1] != y) return DensityBefore(next, y);
  // A value on a wall is inside it.
  double height = 0;
  while (next > 0 && knots_[next - 1] == y) height = std::max(height, heights_[--next]);
  return height;
}

double Curve::LogDensity(double y) const {
  if (y < knots_.front()) return left_.LogDensity(knots_.front() - y);
  if (y > knots_.back()) return right_.LogDensity(y - knots_.back());
  return std::log(Density(y));
}

double Curve::Cdf(double y) const {
  const size_t next = NextKnot(y);
  if (next == 0) return left_.MassBeyond(knots_.front() - y);
  if (next == knots_.size()) return 1 - right_.MassBeyond(y - knots_.back());
  const double mean_height = (heights_[next - 1] + DensityBefore(next, y)) / 2;
  return std::min(cdf_[next - 1] + (mean_height * (y - knots_[next - 1])), 1.0);
}

double Curve::Quantile(double level) const {
  const auto next = static_cast<size_t>(std::ranges::lower_bound(cdf_, level) - cdf_.begin());
  if (next == 0) return knots_.front() - left_.DistanceWithMassBeyond(level);
  if (next == knots_.size()) return knots_.back() + right_.DistanceWithMassBeyond(1 - level);
  const double width = knots_[next] - knots_[next - 1];
  const double start = heights_[next - 1];
  const double slope = (heights_[next] - start) / width;
  const double left = level - cdf_[next - 1];
  const double end = std::sqrt(std::max((start * start) + (2 * slope * left), 0.0));
  return knots_[next - 1] + std::min(2 * left / (start + end), width);
}

Curve::Integrals Curve::Integrate(double low, double high, double origin) const {
  Integrals sums;
  const auto add = [&](double from, double p, double to, double q) {
    const double width = to - from;
    const double middle = ((from + to) / 2) - origin;
    const double spread = width * width * (1.0 / 12);
    const double mass = (p + q) * width / 2;
    const double lean = (q - p) * spread;
    sums.mass += mass;
    sums.first += (mass * middle) + lean;
    sums.second += (mass * ((middle * middle) + spread)) + (2 * middle * lean);
  };
  const auto add_part_before = [&](size_t j) {
    const double from = std::max(low, knots_[j - 1]);
    const double to = std::min(high, knots_[j]);
    add(from, from > knots_[j - 1] ? DensityBefore(j, from) : heights_[j - 1], to,
        to < knots_[j] ? DensityBefore(j, to) : heights_[j]);
  };
  size_t j = std::max<size_t>(NextKnot(low), 1);
  if (j < knots_.size() && knots_[j - 1] < high) add_part_before(j++);
  for (; j < knots_.size() && knots_[j] <= high; ++j) {
    add(knots_[j - 1], heights_[j - 1], knots_[j], heights_[j]);
  }
  if (j < knots_.size() && knots_[j - 1] < high) add_part_before(j);

  // What lies beyond a distance along a tail is itself such a tail, with a longer reach.
  const auto add_beyond = [&](const Tail& tail, double end, double outward, double to,
                              double sign) {
    if (std::isinf(to)) return;
    const double distance = outward * (to - end);
    const double mass = sign * tail.MassBeyond(distance);
    const double reach = tail.reach + distance;
    const double start = to - origin;
    const double mean = outward * reach / 7;
    sums.mass += mass;
    sums.first += mass * (start + mean);
    sums.second += mass * ((start * (start + (2 * mean))) + (Square(reach) / 21));
  };
  if (const double end = knots_.front(); low < end && left_.height > 0) {
    add_beyond(left_, end, -1, std::min(high, end), 1);
    add_beyond(left_, end, -1, low, -1);
  }
  if (const double end = knots_.back(); high > end && right_.height > 0) {
    add_beyond(right_, end, 1, std::max(low, end), 1);
    add_beyond(right_, end, 1, high, -1);
  }
  return sums;
}

double Curve::LogMeanDensity(double low, double high) const {
  const double middle = std::midpoint(low, high);
  if (high <= knots_.front() || low >= knots_.back() || high <= low) return LogDensity(middle);
  return std::log(Integrate(low, high, middle).mass / (high - low));
}

MeanAndVariance Curve::Moments() const {
  const double origin = Quantile(0.5);
  const Integrals sums = Integrate(-INFINITY, INFINITY, origin);
  return {origin + sums.first, sums.second - Square(sums.first)};
}

double Curve::ShareBelow(double density) const {
  double share = left_.MassBelow(density) + right_.MassBelow(density);
  for (size_t j = 1; j < knots_.size(); ++j) {
    const auto [low, high] = std::minmax(heights_[j - 1], heights_[j]);
    if (low > density) continue;
    const double width = knots_[j] - knots_[j - 1];
    share += high <= density ? (low + high) * width / 2
                             : (low + density) * width * (density - low) / (high - low) / 2;
  }
  return std::min(share, 1.0);
}

}  // namespace gpserve
