#pragma once

#include <vector>

#include "core/data/sample.h"
#include "core/distribution/output_warp.h"
#include "core/distribution/target_shape.h"
#include "core/math/matrix.h"

namespace gpserve {

// The values that are tied far more often than those near them. `rows` has one entry for each
// distinct row.
std::vector<double> FindPiles(const std::vector<WeightedValue>& rows);

// Finds the rounding of a target, and standardises what these point masses leave of it.
TargetShape FindShape(const std::vector<WeightedValue>& values, Interval bounds,
                      std::vector<double> masses);

// A shape that only standardises, by the mean and the standard deviation.
TargetShape PlainShape(const std::vector<WeightedValue>& values, Interval bounds);

// Sets the shape's centre and scale to suit these values. If `robust`, a heavy tail does not count.
void Standardise(const Sample& sample, bool robust, TargetShape& shape);

// The targets that a estimator learns from: standardised, and none of them a point mass.
struct NumericTarget {
  NumericTarget(TargetShape target_shape, const std::vector<WeightedValue>& values);

  // The warp with this knee, standardised on the data, and bending their longer tail.
  OutputWarp Warp(double knee) const;

  // Each value stands for an interval of `width`, which is 0 unless many values are tied.
  Interval Around(Index row) const { return {y[row] - (width / 2), y[row] + (width / 2)}; }

  TargetShape shape;
  Vector y;
  Sample sample;  // of the first rows
  double width = 0;
  Interval tame;  // the range of the values that are not gross outliers
  bool skews_right = true;
};

}  // namespace gpserve
