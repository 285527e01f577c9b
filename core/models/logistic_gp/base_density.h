#pragma once

#include <memory>
#include <vector>

#include "core/blend/selected_features.h"
#include "core/distribution/numeric_target.h"
#include "core/distribution/output_warp.h"
#include "core/process/predictor.h"
#include "core/trees/pool.h"

namespace gpserve {

// Some rows as a logistic GP sees them.
struct SelectedRows {
  SelectedRows(const SelectedFeatures& selection, Features all);

  // Each GP takes as many of the first features as it was fitted to.
  Features For(const Predictor& gp) const { return x.leftCols(gp.covariance().dimensions()); }

  FloatMatrix x;    // the features that are selected, and last the score of any trees
  Vector in_range;  // as Forest::InRange, with trees
};

// Says where the base of a logistic GP sits for each row: in one place, or where two GPs put it.
struct BaseDensity {
  OutputWarp warp = {};
  Placement fixed = {};
  // If these are set, the location is the first's, and the scale is fixed.scale times the root of
  // the first's variance plus the noise, which is `noise_level` times exp of the second.
  std::shared_ptr<const Predictor> mean = {};
  std::shared_ptr<const Predictor> log_noise = {};
  double noise_level = 1;
  // The first may be pooled with trees, which give a centre under a warp of their own. The noise
  // and the shape then take that as one more feature.
  std::optional<Pool> pool = {};

  OutputWarp tree_warp = {};

  // The range of the training targets. A learned shape fades beyond it.
  std::optional<Interval> seen = {};

  static BaseDensity Load(RecordReader saved, Index dimensions);
  Record Save() const;

  // The number of features that the noise and the shape take, if the mean takes so many.
  Index Widened(Index dimensions) const { return dimensions + (pool ? 1 : 0); }
  std::vector<Placement> Place(const SelectedRows& rows, Support support, Variance kind) const;

  // Takes the trees' scores to this base's warp.
  Matrix Rewarped(const Matrix& tree_scores) const;
  // The log density at y of the base alone, with this family of shapes.
  double LogDensity(Base family, double y, const Placement& placement) const;

  // The placement that these values of the two GPs give. The mean stays within the support.
  Placement Combine(double centre, double variance, double log_relative_noise,
                    Support support) const;
};

// The range of the direct form, standardised: that of the data, widened to a stated bound that is
// near, or else by half on each side.
Interval DirectRange(const NumericTarget& target);

// The base that ignores the predictors. The options' base must be Student, normal or uniform.
BaseDensity FitMarginalBase(const NumericTarget& target, const FitOptions& options);

}  // namespace gpserve
