
#include <memory>
#include <utility>

#include "core/process/sparse_process.h"

namespace gpserve {
namespace {

// The posterior of a SparseProcess's weights.
class SparsePosterior final : public Posterior {
 public:
  SparsePosterior(const SparseProcess& process, Vector lambda)
      : process_(process),
        lambda_(std::move(lambda)),
        gram_(process.Gram(lambda_)),
        precision_(gram_, 1, process.job()) {}

  Matrix Weights(const Matrix& nu) const override {
    return precision_.Solve(process_.TransposeTimes(nu));
  }
  Vector Variances() const override { return process_.SquaredNorms(precision_.root()); }
  double LogDeterminant() const override { return precision_.LogDeterminant(); }
  double DegreesOfFreedom() const override {
    return static_cast<double>(gram_.rows()) - precision_.root().squaredNorm();
  }

  CovarianceGradient Gradient(const Matrix& w, const Matrix& residual, Index free) const override {
    const auto [spread, explained] = precision_.SumOverFunctions();
    const auto functions = static_cast<double>(free);
    return SiteGradient(process_, {functions * spread, functions * explained}, lambda_, w,
                        residual);
  }

  Expansion Expand(const Matrix& w) const override {
    Matrix explained = -LowerGramTriangle(precision_.root());
    explained.diagonal().array() += 1;
    process_.job().Checkpoint();
    return process_.basis().Expand(w, ReverseCholesky(explained), process_.job());
  }

  Expansion ExpandMean(const Matrix& w) const override { return process_.basis().Expand(w); }

  void Stream(Features x, LogLikelihoodOfRows of_rows, double weight, double scale,
              Matrix& w) override {
    precision_ = SharedPrecision(scale * gram_, 1, process_.job());
    FindStreamedMode([&](const Matrix& at) { return process_.Streamed(x, of_rows, at); },
                     precision_, weight, process_.job(), w);
  }

 private:
  const SparseProcess& process_;
  Vector lambda_;
  Matrix gram_;
  SharedPrecision precision_;
};

}  // namespace

std::unique_ptr<Posterior> SparseProcess::Given(const Vector& lambda) const {
  return std::make_unique<SparsePosterior>(*this, lambda);
}

CovarianceGradient SiteGradient(const SparseProcess& process, const Precision::Sums& sums,
                                const Vector& lambda, const Matrix& w, const Matrix& residual) {
  const Matrix inner = (w * w.transpose()) - sums.explained;
  return process.PullBack({residual, w, lambda, sums.spread, inner});
}

void FindStreamedMode(absl::FunctionRef<Slope(const Matrix&)> log_likelihood,
                      const Precision& guess, double weight, Job& job, Matrix& w) {
  FindMode(
      log_likelihood, log_likelihood(w), [&](const Matrix& b) { return guess.Solve(b); },
      {.most_steps = 8, .tolerance = 1e-6 * weight, .job = &job}, w);
}

}  // namespace gpserve
