#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/distribution/target_shape.h"

namespace gpserve {

// The distribution of one row's target, in its own units: point masses, and a density for the rest.
// It borrows all its parts.
class Distribution {
 public:
  // `log_shares` has the log probability of each of the shape's masses and then of the rest. It is
  // empty if there are no masses.
  Distribution(const TargetShape& shape, const Continuous& rest,
               std::span<const double> log_shares);

  const TargetShape& shape() const { return shape_; }
  const Continuous& rest() const { return rest_; }
  std::span<const double> log_shares() const { return log_shares_; }

  // The probability of the index-th mass.
  double Mass(size_t index) const { return std::exp(log_shares_[index]); }

  // That of a mass or of a point of the lattice, and else 0.
  double Probability(double y) const;

  // The log of the mass if y is one, else of the density.
  double LogScore(double y) const;
  // The same for a row that may be censored: its target is then only known to be above y.
  double LogScore(double y, bool censored) const;
  // The density alone.
  double LogDensity(double y) const;

  double Cdf(double y) const;
  // The distribution function just below and just above all that would be recorded as y.
  Interval CdfAround(double y) const;
  double Quantile(double level) const;
  MeanAndVariance StandardisedMoments() const;
  double Mean() const { return shape_.Restore(StandardisedMoments().mean); }

  // The probability of a less likely value. Densities and masses do not compare, so a mass is
  // ranked among the other masses and the rest as a whole, and any other value within the rest.
  double Anomaly(double y) const;

  // Values that cover the density, closer together where it is high.
  std::vector<double> Grid(size_t points) const;

 private:
  double RestCdf(double y) const;
  double RestQuantile(double level) const;
  // Before a discrete target is taken to its lattice.
  double SpreadQuantile(double level) const;

  const TargetShape& shape_;
  const Continuous& rest_;
  std::span<const double> log_shares_;
  double log_rest_;
  double rest_share_;
};

}  // namespace gpserve
