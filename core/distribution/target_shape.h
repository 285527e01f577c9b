#pragma once

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/data/record_reader.h"
#include "core/distribution/curve.h"

namespace gpserve {

struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  double middle() const { return (low + high) / 2; }
};

// The values that a rounded target can take.
struct Lattice {
  double origin = 0;
  double step = 0;  // 0 if the target is not rounded

  // The values that round to the same point as y.
  Interval Cell(double y) const;
  // That point, as it would be written.
  double Nearest(double y) const;
};

// A curve with its probability spread evenly over each rounding interval. An interval that a stated
// bound cuts keeps all its probability in the part that is left.
class Histogram final : public Continuous {
 public:
  Histogram(Curve curve, Lattice lattice, Interval bounds, bool discrete)
      : curve_(std::move(curve)), lattice_(lattice), bounds_(bounds), discrete_(discrete) {}

  double LogDensity(double y) const override;
  double Cdf(double y) const override;
  double Quantile(double level) const override;
  MeanAndVariance Moments() const override;
  double LowerDensityShare(double y) const override;
  Tilted Times(const Tilt& tilt) const override;
  const Curve* curve() const override { return &curve_; }

 private:
  Interval WithinBounds(Interval cell) const;

  // Calls visit(cell, probability) for the cells that hold nearly all the probability, and returns
  // their range. That is empty if the cells are so fine that the curve is as good.
  template <typename Visit>
  Interval ForCoarseCells(MeanAndVariance smooth, const Visit& visit) const;

  Curve curve_;
  Lattice lattice_;
  Interval bounds_;
  bool discrete_;  // if so, the moments are those of the points
};

// What a numeric target is like, whatever the predictors. The members are in its own units.
struct TargetShape {
  double centre = 0;
  double scale = 1;
  Lattice lattice = {};
  Interval bounds = {-INFINITY, INFINITY};  // as stated
  Interval fences = {-INFINITY, INFINITY};  // where the data end in a pile, or counts end in 0
  std::vector<double> masses = {};          // in order
  // Whether a rounded target takes the lattice's points alone, or else is spread over their cells.
  bool discrete = false;

  static TargetShape Load(RecordReader saved);
  Record Save() const;

  double Standardise(double y) const;
  double Restore(double standardised) const { return centre + (scale * standardised); }

  // That of a target so many times larger. It has the same standardised values.
  TargetShape Scaled(double factor) const;

  // The width of the values that count as y itself, where that is no mass.
  double CellWidth() const { return lattice.step > 0 ? lattice.step : scale / 1000; }

  // The index of the mass at y, or -1.
  std::ptrdiff_t MassAt(double y) const;

  // Where the standardised target lies before it is rounded.
  Support support() const;

  // The density of the recorded value, given that of the value before rounding.
  std::shared_ptr<const Continuous> Rounded(Curve curve) const;
};

}  // namespace gpserve
