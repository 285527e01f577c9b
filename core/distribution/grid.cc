#include "core/distribution/grid.h"

#include <numbers>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kStretch = 4;
constexpr Index kTailKnots = 12;  // on each side of the compact form

// Evenly spaced, but for ever smaller steps at the ends, where one would span all of a tail.
Vector CompactLevels(Index knots) {
  const Index inner = knots - (2 * kTailKnots);
  const double step = 1 / static_cast<double>(inner + 1);
  Vector levels(knots);
  levels.segment(kTailKnots, inner).setLinSpaced(step, 1 - step);
  for (Index i = 1; i <= kTailKnots; ++i) {
    const auto depth = static_cast<double>(i);
    levels[kTailKnots - i] = step * std::exp(-depth * (0.4 + (0.1 * depth)));
    levels[knots - 1 - kTailKnots + i] = 1 - levels[kTailKnots - i];
  }
  return levels;
}

}  // namespace

double BaseLogPdf(Base base, double z) {
  if (base == Base::kUniform) return -std::numbers::ln2;
  return base == Base::kNormal ? NormalLogPdf(z) : StudentLogPdf(z, kStudentDegrees);
}

double BaseQuantile(Base base, double level) {
  if (base == Base::kUniform) return (2 * level) - 1;
  return base == Base::kNormal ? NormalQuantile(level) : StudentQuantile(level, kStudentDegrees);
}

WarpedGrid LayOutGrid(Form form, Base base, Index knots, double low, double high) {
  WarpedGrid warped{.grid = {}, .t = Vector::LinSpaced(knots, 0, 1)};
  Grid& grid = warped.grid;
  if (base == Base::kUniform && form != Form::kDirect) {
    low = -1;
    high = 1;
  }
  if (form == Form::kDirect || base == Base::kUniform) {
    grid.z = Vector::LinSpaced(knots, low, high);
    grid.tails = false;
  } else if (form == Form::kCompact) {
    warped.t = CompactLevels(knots);
    grid.z = warped.t.unaryExpr([&](double level) { return BaseQuantile(base, level); });
  } else {
    // A normal underflows long before the Cauchy's outermost knots.
    const double end = base == Base::kNormal ? 0.1 : 0.5 / static_cast<double>(knots);
    warped.t.setLinSpaced(end, 1 - end);
    grid.z = kStretch * (std::numbers::pi * (warped.t.array() - 0.5)).tan();
  }
  grid.density =
      grid.z.unaryExpr([&](double z) { return std::exp(std::max(BaseLogPdf(base, z), -500.0)); });
  return warped;
}

double Grid::Position(double value) const {
  const Index next = std::upper_bound(z.begin() + 1, z.end() - 1, value) - z.begin();
  const double along = (value - z[next - 1]) / (z[next] - z[next - 1]);
  return static_cast<double>(next - 1) + (along > 0 ? std::min(along, 1.0) : 0);
}

void Grid::ThinUpperTail(const Vector& held_out, const Vector& weights) {
  constexpr double kSd = 1.1;           // of the normal that a Student-t of unit scale is fitted to
  constexpr double kBody = 2;           // within which nothing changes
  constexpr int kMostHalvings = 4;      // of the tail
  constexpr double kNatsToHalve = 0.3;  // the prior's price
  const auto excess = [](double value) {
    const double log_ratio =
        NormalLogPdf(value / kSd) - std::log(kSd) - BaseLogPdf(Base::kStudent, value);
    return value > kBody ? -std::expm1(std::min(log_ratio, 0.0)) : 0;
  };
  const Eigen::ArrayXd of_knots = z.unaryExpr(excess);
  const Eigen::ArrayXd of_rows = held_out.unaryExpr(excess);
  const double mass = (Masses().array() * of_knots).sum();
  double best = 0;
  double removed = 0;
  for (int halvings = 1; halvings <= kMostHalvings; ++halvings) {
    const double share = 1 - std::ldexp(1, -halvings);
    const double nats =
        (weights.array() * ((-share * of_rows).log1p() - std::log1p(-share * mass))).sum() -
        (kNatsToHalve * halvings);
    if (nats <= best) continue;
    best = nats;
    removed = share;
  }
  density.array() *= (1 - (removed * of_knots)) / (1 - (removed * mass));
}

Vector Grid::Masses() const {
  const Index cells = size() - 1;
  Vector widths = Vector::Zero(size());
  widths.head(cells) = (z.tail(cells) - z.head(cells)) / 2;
  widths.tail(cells) += (z.tail(cells) - z.head(cells)) / 2;
  return widths.cwiseProduct(density);
}

}  // namespace gpserve
