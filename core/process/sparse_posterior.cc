#include "core/process/sparse_posterior.h"

#include <utility>

#include "core/math/lbfgs.h"

namespace gpserve {

SparsePosterior::SparsePosterior(const SparseProcess& process, Vector lambda)
    : process_(process),
      lambda_(std::move(lambda)),
      gram_(process.Gram(lambda_)),
      precision_(gram_, 1, process.job()) {}

Matrix SparsePosterior::Weights(const Matrix& nu) const {
  return precision_.Solve(process_.TransposeTimes(nu));
}

double SparsePosterior::DegreesOfFreedom() const {
  return static_cast<double>(gram_.rows()) - precision_.root().squaredNorm();
}

CovarianceGradient SparsePosterior::Gradient(const Matrix& w, const Matrix& residual,
                                             Index free) const {
  Precision::Sums sums = precision_.SumOverFunctions();
  sums.spread *= static_cast<double>(free);
  sums.explained *= static_cast<double>(free);
  return SiteGradient(process_, sums, lambda_, w, residual);
}

Expansion SparsePosterior::Expand(const Matrix& w) const {
  Matrix explained = -LowerGramTriangle(precision_.root());
  explained.diagonal().array() += 1;
  process_.job().Checkpoint();
  return process_.basis().Expand(w, ReverseCholesky(explained), process_.job());
}

void SparsePosterior::Extend(Features x, const Likelihood& likelihood, double weight, double scale,
                             Matrix& w) {
  Job& job = process_.job();
  precision_ = SharedPrecision(scale * gram_, 1, job);
  const auto log_likelihood = [&](const Matrix& at) {
    return StreamedLogLikelihood(process_.basis(), x, likelihood, at, job);
  };
  FindMode(log_likelihood, precision_, StreamedSearch(weight, job), w);
}

CovarianceGradient SiteGradient(const SparseProcess& process, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual) {
  const Matrix inner = (w * w.transpose()) - sums.explained;
  return process.PullBack({residual, w, lambda, sums.spread, inner});
}

std::unique_ptr<Posterior> SparseProcess::Given(const Vector& lambda) const {
  return std::make_unique<SparsePosterior>(*this, lambda);
}

}  // namespace gpserve
