#pragma once

#include <memory>

#include "core/predict/density_estimator.h"
#include "core/process/correlation.h"

namespace gpserve {

// What a model believes about one candidate for an experiment.
struct Prospect {
  double mean = 0;  // of its level, which is Gaussian
  double sd = 0;
  // The variance of the latent function, over that of the noise in one observation of it.
  double signal = 0;
};

// What experiments are about: a level for each candidate, whose value rises with it. The level of a
// regression is its function, and that of a classifier is how far one class leads the others.
class Objective {
 public:
  // It borrows both.
  static std::unique_ptr<Objective> Of(const LatentFunction& function, const TargetShape& shape);
  virtual ~Objective() = default;

  virtual std::vector<Prospect> Assess(Features x) const = 0;
  virtual Correlation Correlate(Features x) const = 0;

  // How many independent latent functions an observation tells of.
  virtual Index functions() const = 0;

  // In the target's units, or a probability.
  virtual double Value(double level) const = 0;

  // How far the value is expected to pass that of `best`, going up if `direction` is 1 and down if
  // it is -1.
  virtual double Improvement(double mean, double sd, double best, double direction) const = 0;
};

}  // namespace gpserve
