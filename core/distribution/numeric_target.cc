#include "core/distribution/numeric_target.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/data/cells.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kSampledRows = 5000;
constexpr double kTiedShare = 0.05;  // with fewer ties than this, rounding does no harm
constexpr size_t kMostMasses = 16;
constexpr size_t kFewestSmoothValues = 3;  // beside the masses

// The gaps between neighbouring values, in order of size; or none if few values are tied.
std::vector<double> GapsIfTied(const Sample& sample) {
  const std::vector<WeightedValue>& values = sample.values();
  double tied = 0;
  for (const WeightedValue& value : values) tied += std::max(value.weight - 1, 0.0);
  if (tied < kTiedShare * sample.weight()) return {};
  std::vector<double> gaps;
  for (size_t i = 1; i < values.size(); ++i) gaps.push_back(values[i].value - values[i - 1].value);
  std::ranges::sort(gaps);
  return gaps;
}

Lattice FindLattice(const Sample& sample) {
  const std::vector<double> gaps = GapsIfTied(sample);
  if (gaps.empty()) return {};
  const double origin = sample.Quantile(0.5);
  // A few values lie near some lattice by chance.
  const double tolerance = sample.values().size() < 20 ? 1e-3 : 0.02;
  for (double step : {gaps[gaps.size() / 10], gaps.front()}) {
    // A long span measures the step better than one gap does.
    const double span = sample.Quantile(0.9) - sample.Quantile(0.1);
    if (span >= step) step = span / std::round(span / step);
    step = ParseNumber(absl::StrFormat("%.10g", step)).value_or(0);
    const auto off = std::ranges::count_if(sample.values(), [&](const WeightedValue& value) {
      return !(std::abs(std::remainder(value.value - origin, step)) < tolerance * step);
    });
    // A few values may be off it, such as a cap at 500001 among hundreds.
    const bool coarse = step > 1e-7 * sample.RobustScale();
    if (coarse && static_cast<size_t>(off) * 50 <= sample.values().size()) return {origin, step};
  }
  return {};
}

// Whether a tie is several times larger than those near it.
bool StandsOut(const Sample& sample, size_t place) {
  constexpr size_t kNeighbours = 3;
  const std::vector<WeightedValue>& values = sample.values();
  const double weight = values[place].weight;
  if (weight < 0.005 * sample.weight()) return false;
  const size_t first = place - std::min(place, kNeighbours);
  const size_t last = std::min(place + kNeighbours, values.size() - 1);
  double largest = 1;
  double mean = 0;
  for (size_t j = first; j <= last; ++j) {
    if (j == place) continue;
    largest = std::max(largest, values[j].weight);
    mean += values[j].weight / static_cast<double>(last - first);
  }
  // At an end of the range a pile is expected, but so is a steep fall from the first value.
  if (place == 0 || place == values.size() - 1) return weight >= (4 * largest) + 2;
  return weight >= std::max((4 * std::max(mean, 1.0)) + 2, 3 * largest) &&
         weight >= std::min(0.1 * sample.weight(), 12 + (0.005 * sample.weight()));
}

// Whether values that are all positive thin out towards 0 as a normal's would, so that a few more
// might well have passed it.
bool RunsUpAgainstZero(const Sample& sample) {
  const double median = sample.Quantile(0.5);
  const double below = median - sample.Quantile(0.02);
  const double expected = sample.weight() * NormalCdf(-median / sample.RobustScale());
  return expected > 0.02 && expected < 4 && below > 0.75 * (sample.Quantile(0.98) - median);
}

// Where an amount ends, if the values look like amounts.
double FenceAtZero(const Sample& sample, const Lattice& lattice) {
  if (sample.minimum() < 0 || (sample.minimum() > 0 && RunsUpAgainstZero(sample))) return -INFINITY;
  if (lattice.step == 0) return 0;
  return lattice.Nearest(0) < 0 ? lattice.Cell(0).high : lattice.Cell(0).low;
}

Sample SampleOf(const Vector& y, const std::vector<WeightedValue>& values) {
  std::vector<WeightedValue> first(std::min(values.size(), kSampledRows));
  for (size_t i = 0; i < first.size(); ++i) first[i] = {y[static_cast<Index>(i)], values[i].weight};
  // The extremes are always there, but with no weight to speak of.
  first.insert(first.end(), {{y.minCoeff(), 1e-9}, {y.maxCoeff(), 1e-9}});
  return Sample(std::move(first));
}

}  // namespace

void Standardise(const Sample& sample, bool robust, TargetShape& shape) {
  shape.centre = sample.Quantile(0.5);
  shape.scale = sample.RobustScale();
  const double mean = sample.Mean([&](double y) { return shape.Standardise(y); });
  const double sd =
      std::sqrt(sample.Mean([&](double y) { return Square(shape.Standardise(y) - mean); }));
  if (robust && sd > 2.5) return;
  shape.centre = shape.Restore(mean);
  shape.scale *= sd;
}

TargetShape PlainShape(const std::vector<WeightedValue>& values, Interval bounds) {
  TargetShape shape{.bounds = bounds};
  Standardise(Sample(values), /*robust=*/false, shape);
  return shape;
}

std::vector<double> FindPiles(const std::vector<WeightedValue>& rows) {
  const Sample sample(rows);
  std::vector<WeightedValue> piles;
  for (size_t i = 0; i < sample.values().size(); ++i) {
    if (!StandsOut(sample, i)) continue;
    const WeightedValue& value = sample.values()[i];
    // One heavy row among many is not a pile.
    if (value.weight >= 0.05 * sample.weight() ||
        std::ranges::count(rows, value.value, &WeightedValue::value) > 2) {
      piles.push_back(value);
    }
  }
  std::ranges::stable_sort(piles, std::greater(), &WeightedValue::weight);
  std::vector<double> masses;
  for (size_t i = 0; i < std::min(piles.size(), kMostMasses); ++i) masses.push_back(piles[i].value);
  std::ranges::sort(masses);
  return masses;
}

TargetShape FindShape(const std::vector<WeightedValue>& values, Interval bounds,
                      std::vector<double> masses) {
  const Sample all(values);
  TargetShape shape{.lattice = FindLattice(all), .bounds = bounds, .masses = std::move(masses)};
  shape.discrete = shape.lattice.step > 0;
  if (all.values().size() < shape.masses.size() + kFewestSmoothValues) shape.masses.clear();

  const double half_step = shape.lattice.step / 2;
  shape.fences.low = FenceAtZero(all, shape.lattice);
  if (shape.MassAt(all.minimum()) >= 0) shape.fences.low = all.minimum() + half_step;
  if (shape.MassAt(all.maximum()) >= 0) shape.fences.high = all.maximum() - half_step;

  std::vector<WeightedValue> rest = all.values();
  std::erase_if(rest, [&](const WeightedValue& value) { return shape.MassAt(value.value) >= 0; });
  Standardise(Sample(std::move(rest)), /*robust=*/true, shape);
  return shape;
}

NumericTarget::NumericTarget(TargetShape target_shape, const std::vector<WeightedValue>& values)
    : shape(std::move(target_shape)),
      y(Vector::NullaryExpr(
          std::ssize(values),
          [&](Index i) { return Snap(shape.Standardise(values[static_cast<size_t>(i)].value)); })),
      sample(SampleOf(y, values)) {
  const std::vector<double> gaps = GapsIfTied(sample);
  if (shape.lattice.step > 0) {
    width = Snap(shape.lattice.step / shape.scale);
  }
  if (!gaps.empty() && y.size() <= static_cast<Index>(kSampledRows)) {
    width = std::max(width, gaps[gaps.size() / 10]);
  }

  const double tail = std::clamp(1.5 / sample.weight(), 0.01, 0.25);
  const Interval bulk{sample.Quantile(tail), sample.Quantile(1 - tail)};
  const double slack = bulk.width() > 0 ? 3 * bulk.width() : INFINITY;
  tame = bulk;
  for (const double value : y) {
    if (value < bulk.low - slack || value > bulk.high + slack) continue;
    tame = {std::min(tame.low, value), std::max(tame.high, value)};
  }
  const auto clipped = [&](double value) { return std::clamp(value, tame.low, tame.high); };
  const double mean = sample.Mean(clipped);
  skews_right = sample.Mean([&](double value) { return std::pow(clipped(value) - mean, 3); }) >= 0;
}

OutputWarp NumericTarget::Warp(double knee) const {
  OutputWarp warp{.pivot = skews_right ? tame.low : tame.high, .knee = knee};
  // A few hundred quantiles stand for the sample, since this is done at every step of learning.
  constexpr Index kQuantiles = 200;
  const Eigen::ArrayXd bent = Eigen::ArrayXd::NullaryExpr(kQuantiles, [&](Index i) {
    const double level = static_cast<double>(i) / (kQuantiles - 1);
    return warp(std::clamp(sample.Quantile(level), tame.low, tame.high));
  });
  warp.centre = bent.mean();
  warp.scale = std::sqrt((bent - warp.centre).square().mean());
  warp.range = {warp(tame.low), warp(tame.high)};
  return warp;
}

}  // namespace gpserve
