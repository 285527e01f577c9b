#pragma once

#include "core/gp/design.h"
#include "core/gp/precision.h"

namespace gpserve {

// The posterior of a Design's weights.
class BasisPosterior final : public Posterior {
 public:
  BasisPosterior(const Design& design, Vector lambda);

  Matrix Weights(const Matrix& nu) const override;
  Vector Variances() const override { return design_.SquaredNorms(precision_.root()); }
  double LogDeterminant() const override { return precision_.LogDeterminant(); }
  double DegreesOfFreedom() const override;
  CovarianceGradient Gradient(const Matrix& w, const Matrix& residual, Index free) const override;
  Expansion Expand(const Matrix& w) const override;

  // Takes in more rows, which start with the design's own. Their `weight` is `scale` times as much.
  // It moves `w` to their mode. Each pass over them costs rows times anchors, not anchors squared,
  // because the precision is only scaled up.
  void Extend(Features x, const Likelihood& likelihood, double weight, double scale, Matrix& w);

 private:
  const Design& design_;
  Vector lambda_;
  Matrix gram_;
  SharedPrecision precision_;
};

// Gaussian sites exp(nu.f - lambda f.coupling.f / 2) stand in for the likelihood of each row.
// Returns the gradient of their evidence, at the posterior mean `w`. `residual` is the gradient of
// the log sites at Psi w.
CovarianceGradient SiteGradient(const Design& design, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual);

}  // namespace gpserve
