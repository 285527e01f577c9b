#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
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
  // It borrows the function.
  static std::unique_ptr<Objective> Of(const LatentFunction& function, TargetShape shape);
  virtual ~Objective() = default;

  virtual std::vector<Prospect> Assess(Features x, Variance variance) const = 0;
  virtual Correlation Correlate(Features x) const = 0;
  // An exact variance costs the square of this, which it finds from any row.
  virtual Index Anchors(Features row) const = 0;

  // How many independent latent functions an observation tells of.
  virtual Index functions() const = 0;

  // In the target's units, or a probability.
  virtual double Value(double level) const = 0;

  // How far the value is expected to pass that of `best`, going up if `direction` is 1 and down if
  // it is -1.
  virtual double Improvement(double mean, double sd, double best, double direction) const = 0;

  // The probability that the result of a run lies in this range. That of a class is 1 or 0.
  virtual double Chance(const Prospect& prospect, Interval results) const = 0;
};

// The joint draws that the query asks for, in the target's units, each with a value for each of the
// `count` rows. Draws from the posterior have the mean and the variance of LatentFunction::Latent.
absl::StatusOr<std::vector<std::vector<double>>> DrawFunctions(const LatentFunction& function,
                                                               const InputSpace& inputs,
                                                               const TargetShape& shape,
                                                               const Table& rows, size_t count,
                                                               const DensityQuery& query);

inline bool IsSearch(Goal goal) { return goal == Goal::kMaximize || goal == Goal::kMinimize; }

// The error of a model to which all candidates are alike.
absl::Status NoPredictors();

}  // namespace gpserve
