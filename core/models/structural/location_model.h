#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/data/record_indices.h"
#include "core/distribution/numeric_target.h"
#include "core/likelihood/group_noise.h"
#include "core/models/structural/mean_function.h"
#include "core/predict/density_estimator.h"

namespace gpserve {

// The density of what a mean function leaves of a target, in units of its standard deviation.
struct Residual {
  static Residual Load(RecordReader saved, Index dimensions);
  Record Save() const {
    return RecordOf("estimator", estimator, "heeded", IndicesToSave(selected), "low", low, "high",
                    high);
  }

  FloatMatrix Select(Features x) const;

  std::shared_ptr<const CurveEstimator> estimator;
  // The features that it takes, if any, and the range within which each is held. So later times
  // have the residuals of the last.
  std::vector<Index> selected = {};
  Eigen::RowVectorXf low = {};
  Eigen::RowVectorXf high = {};
};

// A mean function gives the location of the warped target, and a logistic GP its shape.
class LocationModel final : public DensityEstimator {
 public:
  static constexpr const char* kName = "located";

  struct Parts {
    MeanFunction model;
    OutputWarp warp;
    double noise = 1;
    // The model's variance at a usual training row. The residuals have that in them already.
    double usual_variance = 0;
    Residual residual = {};
    GroupNoise group_noise = GroupNoise();
    std::shared_ptr<const Forest> spread = {};  // gives the log of a factor on the residual
  };

  explicit LocationModel(Parts parts);
  LocationModel(RecordReader saved, Index dimensions);

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override;
  Record Save() const override;

  // On a logarithmic scale, the residual's far tail makes much of the mean. This straightens the
  // scale sooner, until the held-out means no longer add up to more than the targets.
  void LimitUpperTail(const TrainingSet& set, const Marginals& held_out,
                      const NumericTarget& target);

 private:
  Vector SpreadsAt(Features x) const;
  std::vector<Curve> CurvesAround(const Marginals& f, const InputBlock& block,
                                  Support support) const;
  Curve Place(const Curve& residual, MeanAndVariance location, double noise_factor, double spread,
              Support support) const;

  Parts parts_;
  std::optional<Curve> plain_;  // the residual, if it takes no features
};

FittedEstimator FitLocationModel(const TrainingSet& set, const NumericTarget& target, Engine engine,
                                 FitContext context);

}  // namespace gpserve
