#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "core/data/record_reader.h"
#include "core/distribution/histogram.h"

namespace gpserve {

// What a numeric target is like, whatever the predictors. The members are in its own units.
struct TargetShape {
  double centre = 0;
  double scale = 1;
  Lattice lattice = {};
  Interval bounds = {-INFINITY, INFINITY};  // as stated
  Interval fences = {-INFINITY, INFINITY};  // where the data end in a pile, or counts end in 0
  std::vector<double> masses = {};          // in order

  static TargetShape Load(RecordReader saved);
  Record Save() const;

  double Standardise(double y) const;
  double Restore(double standardised) const { return centre + (scale * standardised); }

  // The index of the mass at y, or -1.
  std::ptrdiff_t MassAt(double y) const;

  // Where the standardised target lies before it is rounded.
  Support support() const;

  // The density of the recorded value, given that of the value before rounding.
  std::shared_ptr<const Continuous> Rounded(Curve curve) const;
};

}  // namespace gpserve
