#pragma once

#include <algorithm>

#include "core/recipe/recipe.h"

// The parts of a recipe that are for one GP each. Only recipe.cc needs them.

namespace gpserve {

// More rows than this add little to a posterior's covariance, and would take much memory.
inline constexpr Index kHeldRows = 50'000;

// An exact GP of this many rows costs about what the same number of anchors does.
inline constexpr Index kNeighbours = 256;

// A table's shape and the options, in the terms that the choices below use.
struct Case {
  const TableShape& shape;
  const FitOptions& options;
  bool plain = shape.features == 0;
  bool adaptive = options.kernel == Kernel::kAdaptive;
  bool sampled = options.inference == Inference::kMcmc;
  bool anchors_named = options.anchors > 0;
  // So few rows cannot tell fine learning from coarse, which would be most of their fit's time.
  // Whoever names the anchors wants a fit that is as good as those allow.
  bool modest = shape.rows < 4000 && !anchors_named;
  // Half of the direct form's knots lie outside the data, and without predictors more cost little.
  Index knots = plain && options.form == Form::kDirect ? 256 : 128;

  Index Rows(Index most) const { return std::min(shape.rows, most); }
  // One feature needs half the anchors.
  Index Anchors(Index usual) const { return shape.features == 1 ? usual / 2 : usual; }
  // Fine detail is seen only with an anchor for each of its length scales.
  Index Finely(Index anchors) const {
    return std::max(anchors, static_cast<Index>(std::min(shape.cycles, 512.0)));
  }
  // Repeats and copies say nothing more about which features matter.
  double RowsForEachFeature() const {
    return std::min(static_cast<double>(shape.rows), shape.weight) /
           static_cast<double>(shape.features);
  }
  // A density's three GPs each have five or so hyperparameters, and one for each feature that they
  // can use. Those have seen the rows that are left out.
  double Optimism() const { return 15 + OptimismOfFeatures(); }
  double OptimismOfFeatures() const {
    return 0.3 * std::min(static_cast<double>(shape.features), 30.0);
  }
  bool IsDefault() const {
    return adaptive && !sampled && options.length_scale == 0 && options.amplitude == 0;
  }
};

GpRecipe ForClasses(const Case& c);
GpRecipe ForMean(const Case& c);
GpRecipe ForSurrogate(const Case& c);
GpRecipe ForGeneralised(const Case& c);
GpRecipe ForNoise(const Case& c);
GpRecipe ForShape(const Case& c, bool on_regression_base);
LatentRecipe ForLatent(const Case& c);

// Holds a GP to so many anchors, and lets it learn briefly and from few rows.
void Coarsen(Index anchors, GpRecipe& gp);

}  // namespace gpserve
