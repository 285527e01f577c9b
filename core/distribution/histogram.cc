#include "core/distribution/histogram.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kFineCellsPerSd = 6;
constexpr double kWindowSds = 8;

}  // namespace

Interval Lattice::Cell(double y) const {
  if (step == 0) return {y, y};
  const double index = std::floor(((y - origin) / step) + 0.5);
  return {origin + ((index - 0.5) * step), origin + ((index + 0.5) * step)};
}

Interval Histogram::WithinBounds(Interval cell) const {
  return {std::max(cell.low, bounds_.low), std::min(cell.high, bounds_.high)};
}

double Histogram::LogDensity(double y) const {
  const Interval cell = lattice_.Cell(y);
  const double kept = WithinBounds(cell).width();
  const double squeeze = kept > 0 && kept < cell.width() ? std::log(cell.width() / kept) : 0;
  return curve_.LogMeanDensity(cell.low, cell.high) + squeeze;
}

double Histogram::Cdf(double y) const {
  const Interval cell = lattice_.Cell(y);
  const Interval kept = WithinBounds(cell);
  const double along = kept.width() > 0 ? std::clamp((y - kept.low) / kept.width(), 0.0, 1.0) : 0;
  return std::lerp(curve_.Cdf(cell.low), curve_.Cdf(cell.high), along);
}

double Histogram::Quantile(double level) const {
  const Interval cell = lattice_.Cell(curve_.Quantile(level));
  const Interval kept = WithinBounds(cell);
  const double below = curve_.Cdf(cell.low);
  const double mass = curve_.Cdf(cell.high) - below;
  return std::lerp(kept.low, kept.high,
                   mass > 0 ? std::clamp((level - below) / mass, 0.0, 1.0) : 0);
}

template <typename Visit>
Interval Histogram::ForCoarseCells(MeanAndVariance smooth, const Visit& visit) const {
  const double steps = std::sqrt(smooth.variance) / lattice_.step;
  if (!(steps < kFineCellsPerSd)) return {};
  const int each_side = static_cast<int>(kWindowSds * steps) + 2;
  const double start = lattice_.Cell(smooth.mean).low - (each_side * lattice_.step);
  Interval cell{start, start};
  double below = curve_.Cdf(start);
  for (int i = 1; i <= (2 * each_side) + 1; ++i) {
    cell = {cell.high, start + (i * lattice_.step)};
    const double up_to = curve_.Cdf(cell.high);
    visit(cell, up_to - std::exchange(below, up_to));
  }
  return {start, cell.high};
}

MeanAndVariance Histogram::Moments() const {
  const MeanAndVariance smooth = curve_.Moments();
  double shift = 0;
  double second = smooth.variance;
  const Interval window = ForCoarseCells(smooth, [&](Interval cell, double probability) {
    const Interval kept = WithinBounds(cell);
    if (probability <= 0) return;
    shift += probability * (kept.middle() - smooth.mean);
    second += probability * (Square(kept.middle() - smooth.mean) + (Square(kept.width()) / 12));
  });
  // Rounding adds a twelfth of the step squared, and so does spreading each point out again.
  if (window.width() == 0) return {smooth.mean, smooth.variance + (Square(lattice_.step) / 6)};
  const Curve::Integrals replaced = curve_.Integrate(window.low, window.high, smooth.mean);
  shift -= replaced.first;
  return {smooth.mean + shift, second - replaced.second - Square(shift)};
}

double Histogram::LowerDensityShare(double y) const {
  const Interval own = lattice_.Cell(y);
  const double density = std::exp(curve_.LogMeanDensity(own.low, own.high));
  double likelier = 0;
  const Interval window = ForCoarseCells(curve_.Moments(), [&](Interval cell, double probability) {
    const bool is_own = cell.middle() > own.low && cell.middle() < own.high;
    if (!is_own && probability > density * lattice_.step) likelier += probability;
  });
  // A value counts as no likelier than itself, so the likeliest one scores 1.
  const bool coarse = y > window.low && y < window.high;
  return coarse ? std::max(1 - likelier, 0.0) : curve_.ShareBelow(density);
}

}  // namespace gpserve
