#pragma once

#include <memory>
#include <vector>

#include "core/models/density/density_fit.h"
#include "core/monotone/monotone_score.h"

namespace gpserve {

struct MonotoneMethod;

// A rising map from the whole line to a standardised target's support. It is an exponential within
// about `knee` of a wall, and straight further off.
struct SoftWalls {
  SoftWalls(const TargetShape& shape, double its_knee);

  double ToTarget(double latent) const;
  double ToLatent(double y) const;
  double LogSlope(double y) const;  // of ToLatent

  Interval walls;
  double knee;
};

// The target is a fixed rising map of a monotone score plus a residual, whose distribution depends
// on the free features alone. So each of its quantiles follows the score.
class MonotoneDensity final : public DensityEstimator {
 public:
  static constexpr const char* kName = "monotone";

  struct Parts {
    MonotoneScore score;
    std::vector<Index> free;
    ConditionalDistribution residual;
    double knee = 1;
  };

  explicit MonotoneDensity(Parts parts) : parts_(std::move(parts)) {}
  MonotoneDensity(RecordReader saved, Index dimensions);

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override;
  Record Save() const override;

 private:
  // The variance of the score over one row's completions, with its monotone features centred so
  // that their values have no say.
  double VarianceOverCompletions(Features completions) const;

  // Of the target, given a score with this mean and variance.
  std::shared_ptr<const Continuous> Place(const Continuous& residual, MeanAndVariance score,
                                          const TargetShape& shape) const;

  Parts parts_;
};

FittedDensity FitMonotoneDensity(const TrainingSet& set, const TargetShape& shape,
                                 const MonotoneMethod& how, FitContext context);

}  // namespace gpserve
