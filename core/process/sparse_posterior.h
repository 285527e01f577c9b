#pragma once

#include "core/process/precision.h"
#include "core/process/sparse_process.h"

namespace gpserve {

// The posterior of a SparseProcess's weights.
class SparsePosterior final : public Posterior {
 public:
  SparsePosterior(const SparseProcess& process, Vector lambda);

  Matrix Weights(const Matrix& nu) const override;
  Vector Variances() const override { return process_.SquaredNorms(precision_.root()); }
  double LogDeterminant() const override { return precision_.LogDeterminant(); }
  double DegreesOfFreedom() const override;
  CovarianceGradient Gradient(const Matrix& w, const Matrix& residual, Index free) const override;
  Expansion Expand(const Matrix& w) const override;

  // Takes in more rows, which start with the process's own. Their `weight` is `scale` times as
  // much. It moves `w` to their mode. Each pass over them costs rows times anchors, not anchors
  // squared, because the precision is only scaled up.
  void Extend(Features x, const Likelihood& likelihood, double weight, double scale, Matrix& w);

 private:
  const SparseProcess& process_;
  Vector lambda_;
  Matrix gram_;
  SharedPrecision precision_;
};

// Gaussian sites exp(nu.f - lambda f.coupling.f / 2) stand in for the likelihood of each row.
// Returns the gradient of their evidence, at the posterior mean `w`. `residual` is the gradient of
// the log sites at Psi w.
CovarianceGradient SiteGradient(const SparseProcess& process, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual);

}  // namespace gpserve
