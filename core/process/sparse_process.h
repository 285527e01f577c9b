#pragma once

#include <memory>

#include "core/math/lbfgs.h"
#include "core/process/precision.h"
#include "core/process/process.h"

namespace gpserve {

// dE/dPsi = residual w^T - diag(lambda) Psi spread, and inner = Psi^T dE/dPsi.
struct BasisGradient {
  const Matrix& residual;
  const Matrix& w;
  const Vector& lambda;
  const Matrix& spread;
  const Matrix& inner;
};

// Psi, the matrix of a basis at some rows. All the work that grows with rows times anchors is here,
// split into blocks in a way that does not depend on the number of threads.
class SparseProcess : public Process {
 public:
  // The rows must outlive the process.
  static std::unique_ptr<SparseProcess> Of(Basis basis, Features x, Job& job);

  virtual const Basis& basis() const = 0;
  virtual Job& job() const = 0;
  const Covariance& covariance() const final { return basis().covariance(); }
  Features anchors() const final { return basis().anchors(); }
  double SquaredRkhsNorm(const Matrix& w) const final { return w.squaredNorm(); }
  std::unique_ptr<Posterior> Given(const Vector& lambda) const final;

  // The first `count` rows of Psi w.
  virtual Matrix Times(const Matrix& w, Index count) const = 0;
  Matrix Times(const Matrix& w) const final { return Times(w, rows()); }

  // Psi^T r
  virtual Matrix TransposeTimes(const Matrix& r) const = 0;

  // Psi^T diag(lambda) Psi, over as many rows as `lambda` has.
  virtual Matrix Gram(const Vector& lambda) const = 0;

  // |lower psi|^2 for each row.
  virtual Vector SquaredNorms(const Matrix& lower) const = 0;

  // The log likelihood at Psi w, and its gradient in w.
  virtual Slope LogLikelihood(LogLikelihoodOfRows log_likelihood, const Matrix& w) const = 0;
  // The same for any rows, in constant memory: it computes their terms afresh.
  virtual Slope Streamed(Features x, LogLikelihoodOfRows log_likelihood, const Matrix& w) const = 0;

  virtual CovarianceGradient PullBack(const BasisGradient& gradient) const = 0;
};

// Gaussian sites exp(nu.f - lambda f.coupling.f / 2) stand in for the likelihood of each row.
// Returns the gradient of their evidence, at the posterior mean `w`. `residual` is the gradient of
// the log sites at Psi w.
CovarianceGradient SiteGradient(const SparseProcess& process, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual);

// Moves `w` to the mode that streamed rows of this weight give. Each pass over them costs rows
// times anchors, not anchors squared, because their precision is only guessed.
void FindStreamedMode(absl::FunctionRef<Slope(const Matrix&)> log_likelihood,
                      const Precision& guess, double weight, Job& job, Matrix& w);

}  // namespace gpserve
