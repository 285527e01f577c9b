#pragma once

#include <algorithm>
#include <cmath>

#include "core/api/options.h"
#include "core/math/matrix.h"

namespace gpserve {

inline constexpr double kStudentDegrees = 8;

// The knots at which a logistic GP is evaluated, on the standard axis z of its base. Between them
// the density is linear. The forms differ only in where the knots are.
struct Grid {
  Vector z;
  Vector density;     // of the base
  bool tails = true;  // whether there is any density beyond the knots

  Index size() const { return z.size(); }

  // Where z lies, counted in knots, and kept within them.
  double Position(double value) const;

  // The base's probability that each knot stands for.
  Vector Masses() const;
  // Moves a Student-t's far upper tail towards a normal's, as far as these held-out z bear out.
  void ThinUpperTail(const Vector& held_out, const Vector& weights);
};

// A grid, and the t in [0, 1] at which the GP sees each knot.
struct WarpedGrid {
  Grid grid;
  Vector t;
};

// `low` and `high` are the ends of the direct form, in z. The other forms do not use them.
WarpedGrid LayOutGrid(Form form, Base base, Index knots, double low, double high);

double BaseLogPdf(Base base, double z);
double BaseQuantile(Base base, double level);

// A range of positions on a grid.
struct Span {
  float low = 0;
  float high = 0;
};

// The share of a knot's hat function, whose base is two knots wide, that lies within a span.
inline double HatShare(Index knot, Span span) {
  const auto below = [&](double position) {
    const double offset = std::clamp(position - static_cast<double>(knot), -1.0, 1.0);
    return 0.5 + (offset * (1 - (std::abs(offset) / 2)));
  };
  return below(span.high) - below(span.low);
}

}  // namespace gpserve
