#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/blend/selected_features.h"
#include "core/distribution/grid.h"
#include "core/distribution/numeric_target.h"
#include "core/models/logistic_gp/base_density.h"
#include "core/models/logistic_gp/mean_shrinkage.h"
#include "core/predict/density_estimator.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// The posterior of a logistic GP's h at one value of the hyperparameters: at the knots, h is
// coefficients(x) times `shapes`.
struct ShapePosterior {
  double weight = 1;
  // Its outputs are `draws` equally likely sets of coefficients of the first shapes, set by set.
  // Its variance is what each set leaves open, because the basis misses it.
  std::shared_ptr<const Predictor> coefficients;
  Index draws = 1;
  FloatMatrix shapes;
  // With one draw, which is then the mode, these give the variance of every shape's coefficient:
  // the prior's, less the squares of the directions times `explained`.
  std::shared_ptr<const Predictor> directions = {};
  FloatMatrix explained = {};

  Record Save() const {
    return RecordOf("weight", weight, "coefficients", coefficients, "draws", draws, "shapes",
                    shapes, "directions", directions, "explained",
                    directions ? &explained : nullptr);
  }
};

// One logistic GP: p(y|x) is proportional to base(y|x) exp h(x, y).
class LogisticGp {
 public:
  LogisticGp(BaseDensity base, Grid grid, std::vector<ShapePosterior> members,
             std::optional<MeanShrinkage> shrinkage = {});
  LogisticGp(RecordReader saved, Index dimensions);
  Record Save() const;

  bool needs_trees() const { return base_.pool.has_value(); }

  // The posterior mean density of each row.
  std::vector<Curve> Curves(const SelectedRows& rows, Support support) const;

  // Exactly `count` densities from the posterior, at one row.
  std::vector<Curve> Draws(const SelectedRows& row, Index count, Support support) const;

  // The density that one h gives. Overwrites `h`.
  Curve CurveOf(std::span<float> h, const Placement& placement, Support support) const;

 private:
  Eigen::RowVectorXf AllowedMasses(const Placement& placement, Support support) const;
  // `factors` are exp h at the knots, up to a constant.
  Curve Place(const Eigen::Ref<const Eigen::RowVectorXf>& factors, const Placement& placement,
              Support support) const;
  FloatMatrix DrawCoefficients(const ShapePosterior& member, Features row, Index first,
                               Index count) const;

  BaseDensity base_;
  Grid grid_;
  Eigen::RowVectorXf masses_;
  std::vector<ShapePosterior> members_;
  std::optional<MeanShrinkage> shrinkage_;
};

// The positions on `grid` that the support allows a row.
Span AllowedSpan(const Grid& grid, const OutputWarp& warp, const Placement& placement,
                 Support support);

// A mixture of logistic GPs on different bases.
class LogisticGpMixture final : public CurveEstimator {
 public:
  static constexpr const char* kName = "logistic";

  LogisticGpMixture(std::vector<LogisticGp> parts, std::vector<double> weights,
                    SelectedFeatures selection)
      : parts_(std::move(parts)), weights_(std::move(weights)), selection_(std::move(selection)) {}
  LogisticGpMixture(RecordReader saved, Index dimensions);

  Record Save() const override;

 private:
  std::vector<Curve> Curves(Features x, Support support) const override;
  std::vector<Curve> CurveDraws(Features row, Index count, Support support) const override;

  template <typename CurvesOfPart>
  std::vector<Curve> MixParts(const CurvesOfPart& curves_of) const;

  std::vector<LogisticGp> parts_;
  std::vector<double> weights_;
  SelectedFeatures selection_;
};

FittedCurves FitLogisticGpMixture(const TrainingSet& set, const NumericTarget& target,
                                  FitContext context);

}  // namespace gpserve
