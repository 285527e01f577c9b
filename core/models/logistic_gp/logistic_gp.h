#pragma once

#include <memory>
#include <vector>

#include "core/distribution/grid.h"
#include "core/math/random.h"
#include "core/models/logistic_gp/base_density.h"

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
};

// One logistic GP: p(y|x) is proportional to base(y|x) exp h(x, y).
class LogisticGp {
 public:
  LogisticGp(BaseDensity base, Grid grid, std::vector<ShapePosterior> members);
  LogisticGp(RecordReader saved, Index dimensions);
  Record Save() const;

  // The posterior mean density of each row.
  std::vector<Curve> Curves(Features x, Support support) const;

  // Exactly `count` densities from the posterior, at one row.
  std::vector<Curve> Draws(Features row, Index count, Support support) const;

  // The density that one h gives. Overwrites `h`.
  Curve CurveOf(std::span<float> h, const Placement& placement, Support support) const;

 private:
  Vector AllowedMasses(const Placement& placement, Support support) const;
  Curve Place(std::vector<double> heights, const Placement& placement, Support support) const;
  FloatMatrix DrawCoefficients(const ShapePosterior& member, Features row, Index count,
                               Random& random) const;

  BaseDensity base_;
  Grid grid_;
  Vector masses_;
  std::vector<ShapePosterior> members_;
};

// The positions on `grid` that the support allows a row.
Span AllowedSpan(const Grid& grid, const OutputWarp& warp, const Placement& placement,
                 Support support);

}  // namespace gpserve
