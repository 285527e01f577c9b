#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/data/record_reader.h"
#include "core/data/training_set.h"
#include "core/distribution/target_shape.h"

namespace gpserve {

// Point masses amid the other values, such as prices of 9,900. Each takes a fixed share of what a
// density has in a zone around it. Unlike a classifier's shares, that keeps the order of the
// quantiles of any two rows.
struct Heaps {
  struct Heap {
    size_t mass = 0;  // among the shape's
    Interval zone;    // standardised, and of whole cells
    double share = 0;

    bool Holds(double y) const { return y >= zone.low && y < zone.high; }
    Record Save() const {
      return RecordOf("mass", mass, "low", zone.low, "high", zone.high, "share", share);
    }
  };

  // Of the masses that lie within the shape's fences.
  static Heaps Of(const TrainingSet& set, const TargetShape& shape);
  // There are none if `saved` has no children "heaps".
  static Heaps Load(RecordReader saved, const TargetShape& shape);

  // The log of the share of the density that stays at a standardised value.
  double LogKept(double y) const;

  // Returns what they leave of the density. They and that get, between them, the shares that they
  // and the rest had. Those are as for a Distribution.
  std::shared_ptr<const Continuous> Take(std::shared_ptr<const Continuous> density,
                                         const TargetShape& shape,
                                         std::span<double> log_shares) const;

  std::vector<Heap> all = {};  // in order
};

// The integral of the standardised value over whole cells. The same cells are rounded in every row,
// whereas a Histogram picks them by the row's spread, so that its mean can step back a little as a
// density moves on.
double RoundedMoment(const Curve& curve, const Lattice& standardised, Interval over);

inline Lattice StandardLattice(const TargetShape& shape) {
  return {shape.Standardise(shape.lattice.origin), shape.lattice.step / shape.scale};
}

}  // namespace gpserve
