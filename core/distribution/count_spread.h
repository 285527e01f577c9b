#pragma once

#include "core/data/record_reader.h"
#include "core/distribution/target_shape.h"

namespace gpserve {

// How counts spread about their mean. They are 0 outright with some probability, and else negative
// binomial, with a variance of m (1 + linear) + quadratic m^2 at a mean of m.
struct CountSpread {
  static constexpr double kMostLogMean = 20;

  double linear = 0;
  double quadratic = 0;
  double zeros = 0;

  static CountSpread Load(RecordReader saved);
  Record Save() const { return RecordOf("linear", linear, "quadratic", quadratic, "zeros", zeros); }

  // In these, the logarithm of the mean is normal, with `log_mean`.
  double LogProbability(double count, MeanAndVariance log_mean) const;
  MeanAndVariance Moments(MeanAndVariance log_mean) const;
  // On the standardised target. Each count's probability lies within half a step of it.
  Curve CurveOf(MeanAndVariance log_mean, const TargetShape& shape) const;
};

}  // namespace gpserve
