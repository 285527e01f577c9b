#include <algorithm>
#include <utility>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"
#include "core/process/layout.h"

namespace gpserve {
namespace {

// A multiple of the padding, so that a block of rows ends where its part of the triangle does.
constexpr Index kPaddedBlock = kPadding;
// A variance is found by dividing by lambda. This floor is in units of the prior's precision.
constexpr double kLeastLambda = 1e-9;
constexpr double kLargestInSingle = 1e4;  // whose rounding is a thousandth

class Exact final : public DenseProcess {
 public:
  Exact(Covariance covariance, Arithmetic arithmetic, Features x, Job& job)
      : DenseProcess(x),
        covariance_(std::move(covariance)),
        arithmetic_(arithmetic),
        job_(job),
        terms_(covariance_, x),
        trend_(covariance_.TrendTerms(x)),
        kernel_(x.rows(), Padded(x.rows())) {
    ForBlocks(job_, x.rows(), kPaddedBlock, [&](Index first, Index count) {
      auto block = kernel_.block(first, 0, count, first + kPaddedBlock);
      terms_.Correlate(x.middleRows(first, count), block);
      block *= Square(covariance_.amplitude);
      if (trend_.cols() == 0) return;
      block.leftCols(first + count).noalias() +=
          trend_.middleRows(first, count) * trend_.topRows(first + count).transpose();
    });
  }

  const Covariance& covariance() const override { return covariance_; }

  Matrix Times(const Matrix& w) const override {
    return SymmetricTimes(kernel_.leftCols(rows()), w);
  }

  std::unique_ptr<Posterior> Given(const Vector& lambda) const override {
    return std::make_unique<Conditioned>(*this, lambda);
  }

 private:
  class Conditioned final : public Posterior {
   public:
    Conditioned(const Exact& process, const Vector& lambda)
        : process_(process),
          lambda_(lambda.cwiseMax(kLeastLambda / Square(process.covariance_.amplitude))) {
      const Eigen::RowVectorXd scale = lambda_.cwiseSqrt();
      const auto write_row = [&](Index i, RowView row) {
        row = scale[i] * process.kernel_.row(i).head(i + 1).cwiseProduct(scale.head(i + 1));
        row[i] += 1;
      };
      root_ = InverseCholesky(process.rows(), write_row, process.job_);
      log_determinant_ = -2 * root_.diagonal().array().log().sum();
      kept_.setZero(process.rows());
      for (Index i = 0; i < root_.rows(); ++i) {
        auto row = root_.row(i).head(i + 1);
        kept_.head(i + 1) += row.cwiseAbs2();
        row.array() *= scale.head(i + 1).array();
      }
    }

    Matrix Weights(const Matrix& nu) const override {
      return LowerTransposeTimes(root_,
                                 LowerTimes(root_, lambda_.cwiseInverse().asDiagonal() * nu));
    }

    Vector Variances() const override {
      return (1 - kept_.transpose().array()).max(0) / lambda_.array();
    }

    double LogDeterminant() const override { return log_determinant_; }
    double DegreesOfFreedom() const override { return (1 - kept_.array()).sum(); }

    // dE/dK = (w w^T - free (K + 1 / lambda)^-1) / 2
    CovarianceGradient Gradient(const Matrix& w, const Matrix& /*residual*/,
                                Index free) const override {
      const auto functions = static_cast<double>(free);
      const Covariance& covariance = process_.covariance_;
      const Matrix inverse = LowerGramTriangle(root_);
      Matrix sums = Matrix::Zero((process_.rows() + kPaddedBlock - 1) / kPaddedBlock,
                                 covariance.correlation_parameters());
      ForBlocks(process_.job_, process_.rows(), kPaddedBlock, [&](Index first, Index count) {
        const Index end = first + count;
        Matrix by_rho = Matrix::Zero(count, first + kPaddedBlock);
        by_rho.leftCols(end) = -functions * inverse.block(first, 0, count, end);
        by_rho.leftCols(end).noalias() += w.middleRows(first, count) * w.topRows(end).transpose();
        // Each pair is counted once, for both of its entries.
        by_rho.rightCols(kPaddedBlock).triangularView<Eigen::Upper>().setZero();
        sums.row(first / kPaddedBlock) =
            process_.terms_.PullBack(process_.x().middleRows(first, count), by_rho);
      });
      const Vector through_kernel = Square(covariance.amplitude) * sums.colwise().sum();
      const double by_trend = Matrix(process_.trend_.transpose() * w).squaredNorm() -
                              (functions * LowerTimes(root_, process_.trend_).squaredNorm());
      return {through_kernel,
              process_.SquaredRkhsNorm(w) - (functions * DegreesOfFreedom()) - by_trend, by_trend};
    }

    Expansion Expand(const Matrix& w) const override {
      const Covariance& covariance = process_.covariance_;
      const Index n = process_.rows();
      const Index t = covariance.trend_terms();
      const Matrix trend = covariance.trend_scale * process_.trend_;
      Expansion expansion{covariance,
                          process_.x(),
                          process_.arithmetic_,
                          Matrix(w.cols(), t + n),
                          Matrix::Zero(t + n, t + n),
                          lambda_};
      expansion.weights.leftCols(t).noalias() = w.transpose() * trend;
      expansion.weights.rightCols(n) = Square(covariance.amplitude) * w.transpose();
      expansion.factor.bottomLeftCorner(n, t) = LowerTimes(root_, trend);
      expansion.factor.bottomRightCorner(n, n) = Square(covariance.amplitude) * root_;
      // Heavy rows that disagree get huge weights, which only double precision can cancel.
      const double largest = std::max(expansion.weights.rowwise().norm().maxCoeff(),
                                      expansion.factor.norm() / covariance.amplitude);
      if (largest > kLargestInSingle) expansion.arithmetic = Arithmetic::kDouble;
      return expansion;
    }

   private:
    const Exact& process_;
    Vector lambda_;
    Matrix root_;              // lower triangular, with root^T root = (K + 1 / lambda)^-1
    Eigen::RowVectorXd kept_;  // 1 - lambda variance
    double log_determinant_ = 0;
  };

  Covariance covariance_;
  Arithmetic arithmetic_;
  Job& job_;
  BasisTerms<double> terms_;
  Matrix trend_;
  Matrix kernel_;  // K, in the lower triangle
};

}  // namespace

std::unique_ptr<Process> ExactProcess(Covariance covariance, Arithmetic arithmetic, Features x,
                                      Job& job) {
  return std::make_unique<Exact>(std::move(covariance), arithmetic, x, job);
}

}  // namespace gpserve
