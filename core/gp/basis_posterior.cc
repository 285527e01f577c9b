#include "core/gp/basis_posterior.h"

#include <utility>

#include "core/gp/mode.h"

namespace gpserve {

BasisPosterior::BasisPosterior(const Design& design, Vector lambda)
    : design_(design),
      lambda_(std::move(lambda)),
      gram_(design.Gram(lambda_)),
      precision_(gram_, 1, design.job()) {}

Matrix BasisPosterior::Weights(const Matrix& nu) const {
  return precision_.Solve(design_.TransposeTimes(nu));
}

double BasisPosterior::DegreesOfFreedom() const {
  return static_cast<double>(gram_.rows()) - precision_.root().squaredNorm();
}

CovarianceGradient BasisPosterior::Gradient(const Matrix& w, const Matrix& residual,
                                            Index free) const {
  Precision::Sums sums = precision_.SumOverFunctions();
  sums.spread *= static_cast<double>(free);
  sums.explained *= static_cast<double>(free);
  return SiteGradient(design_, sums, lambda_, w, residual);
}

Expansion BasisPosterior::Expand(const Matrix& w) const {
  Matrix explained = -LowerGramTriangle(precision_.root());
  explained.diagonal().array() += 1;
  design_.job().Checkpoint();
  return design_.basis().Expand(w, ReverseCholesky(explained), design_.job());
}

void BasisPosterior::Extend(Features x, const Likelihood& likelihood, double weight, double scale,
                            Matrix& w) {
  Job& job = design_.job();
  precision_ = SharedPrecision(scale * gram_, 1, job);
  const auto log_likelihood = [&](const Matrix& at) {
    return StreamedLogLikelihood(design_.basis(), x, likelihood, at, job);
  };
  FindMode(log_likelihood, precision_, StreamedSearch(weight, job), w);
}

CovarianceGradient SiteGradient(const Design& design, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual) {
  const Matrix inner = (w * w.transpose()) - sums.explained;
  return design.PullBack({residual, w, lambda, sums.spread, inner});
}

std::unique_ptr<Posterior> Design::Given(const Vector& lambda) const {
  return std::make_unique<BasisPosterior>(*this, lambda);
}

}  // namespace gpserve
