#include "core/distribution/target_shape.h"

#include <algorithm>
#include <optional>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kFarthest = 1e150;  // keeps squares finite

std::optional<double> IfFinite(double end) {
  return std::isfinite(end) ? std::optional(end) : std::nullopt;
}

Interval ReadEnds(RecordReader saved, const std::string& name) {
  const Interval ends{saved.Has("lower_" + name) ? saved.Number("lower_" + name) : -INFINITY,
                      saved.Has("upper_" + name) ? saved.Number("upper_" + name) : INFINITY};
  RecordReader::Require(ends.low < ends.high, name);
  return ends;
}

}  // namespace

constexpr double kFineCellsPerSd = 6;
constexpr double kWindowSds = 8;

Interval Lattice::Cell(double y) const {
  if (step == 0) return {y, y};
  const double index = std::floor(((y - origin) / step) + 0.5);
  return {origin + ((index - 0.5) * step), origin + ((index + 0.5) * step)};
}

double Lattice::Nearest(double y) const {
  const double point = origin + (step * std::floor(((y - origin) / step) + 0.5));
  // Dividing by a power of ten gives 0.3, where three steps of 0.1 give 0.30000000000000004.
  const double places = std::pow(10, std::clamp(9 - std::ceil(std::log10(step)), 0.0, 22.0));
  return std::abs(point) * places < 0x1p53 && step * places > 1e6
             ? (std::round(point * places) / places) + 0.0
             : point;
}

Interval Histogram::WithinBounds(Interval cell) const {
  if (discrete_) return cell;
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
  const double within = discrete_ ? 0 : 1.0 / 12;  // the variance in a cell of unit width
  double shift = 0;
  double second = smooth.variance;
  const Interval window = ForCoarseCells(smooth, [&](Interval cell, double probability) {
    const Interval kept = WithinBounds(cell);
    if (probability <= 0) return;
    shift += probability * (kept.middle() - smooth.mean);
    second += probability * (Square(kept.middle() - smooth.mean) + (within * Square(kept.width())));
  });
  // Rounding adds a twelfth of the step squared, and so does spreading each point out again.
  if (window.width() == 0)
    return {smooth.mean, smooth.variance + ((within + (1.0 / 12)) * Square(lattice_.step))};
  const Curve::Integrals replaced = curve_.Integrate(window.low, window.high, smooth.mean);
  shift -= replaced.first;
  return {smooth.mean + shift, std::max(second - replaced.second - Square(shift), 0.0)};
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

Continuous::Tilted Histogram::Times(const Tilt& tilt) const {
  auto histogram = std::make_shared<Histogram>(*this);
  return {histogram, histogram->curve_.Apply(tilt)};
}

TargetShape TargetShape::Load(RecordReader saved) {
  TargetShape shape{saved.Number("centre"),
                    saved.Positive("scale"),
                    {saved.Number("origin"), saved.Number("step")},
                    ReadEnds(saved, "bound"),
                    ReadEnds(saved, "fence"),
                    saved.Array("masses"),
                    saved.Has("discrete") && saved.Count("discrete", 1) == 1};
  RecordReader::Require(shape.lattice.step > 0 || (shape.lattice.step == 0 && !shape.discrete),
                        "step");
  RecordReader::Require(std::ranges::is_sorted(shape.masses), "masses");
  return shape;
}

Record TargetShape::Save() const {
  return RecordOf("centre", centre, "scale", scale, "origin", lattice.origin, "step", lattice.step,
                  "masses", masses, "lower_bound", IfFinite(bounds.low), "upper_bound",
                  IfFinite(bounds.high), "lower_fence", IfFinite(fences.low), "upper_fence",
                  IfFinite(fences.high), "discrete", discrete);
}

double TargetShape::Standardise(double y) const {
  if (std::isinf(y)) return y;
  return std::clamp(((y / 2) - (centre / 2)) / scale * 2, -kFarthest, kFarthest);
}

TargetShape TargetShape::Scaled(double factor) const {
  TargetShape scaled = *this;
  for (double* value :
       {&scaled.centre, &scaled.scale, &scaled.lattice.origin, &scaled.lattice.step,
        &scaled.bounds.low, &scaled.bounds.high, &scaled.fences.low, &scaled.fences.high})
    *value *= factor;
  for (double& mass : scaled.masses) mass *= factor;
  // Rounding must not put 0 below the end of a curve that starts there.
  while (factor > 0 && std::isnormal(scaled.centre) && std::isnormal(scaled.scale) &&
         scaled.Standardise(0) < Standardise(0))
    scaled.centre = std::nextafter(scaled.centre, -INFINITY);
  return scaled;
}

std::ptrdiff_t TargetShape::MassAt(double y) const {
  const auto found = std::ranges::find(masses, y);
  return found == masses.end() ? -1 : found - masses.begin();
}

Support TargetShape::support() const {
  // A rounded value on a bound stands for values on both sides of it.
  Interval hard = bounds;
  if (std::isfinite(hard.low) && lattice.step > 0) {
    hard.low = std::min(hard.low, lattice.Cell(hard.low + (0.499 * lattice.step)).low);
  }
  if (std::isfinite(hard.high) && lattice.step > 0) {
    hard.high = std::max(hard.high, lattice.Cell(hard.high - (0.499 * lattice.step)).high);
  }
  // Beyond a fence that is inside a bound, the little that leaks is cut off by Distribution.
  return {{Standardise(std::max(hard.low, fences.low)), hard.low >= fences.low},
          {Standardise(std::min(hard.high, fences.high)), hard.high <= fences.high}};
}

std::shared_ptr<const Continuous> TargetShape::Rounded(Curve curve) const {
  if (lattice.step == 0) return std::make_shared<Curve>(std::move(curve));
  return std::make_shared<Histogram>(
      std::move(curve), Lattice{Standardise(lattice.origin), lattice.step / scale},
      Interval{Standardise(bounds.low), Standardise(bounds.high)}, discrete);
}

}  // namespace gpserve
