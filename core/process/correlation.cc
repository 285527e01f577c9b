#include "core/process/correlation.h"

#include <algorithm>
#include <utility>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"

namespace gpserve {

constexpr Index kStrip = 256;
constexpr double kLeastVariance = 1e-14;

Correlation::Correlation(const Covariance& prior, bool prior_counts, Features x,
                         const Matrix& added, Matrix explained, Supervisor::Loan loan)
    : loan_(std::move(loan)),
      x_(x),
      kernel_(prior.Normalised(), x_),
      kernel_variance_(prior_counts && prior.dimensions() > 0 ? Square(prior.amplitude) : 0),
      added_(Matrix::Zero(x.rows(), prior.trend_terms() + added.cols())),
      explained_(std::move(explained)) {
  if (prior_counts) added_.leftCols(prior.trend_terms()) = prior.TrendTerms(x);
  if (added.size() > 0) added_.rightCols(added.cols()) = added;
  const Vector beside = added_.rowwise().squaredNorm() - explained_.rowwise().squaredNorm();
  inverse_sd_ = (beside.array() + kernel_variance_).max(kLeastVariance).rsqrt();
}

Correlation Correlation::OfPrior(const Covariance& prior, Features x) {
  return {prior, /*prior_counts=*/true, x,
          {},    Matrix(x.rows(), 0),   Supervisor::Borrow(24.0 * static_cast<double>(x.size()))};
}

Correlation Correlation::OfPosterior(const Predictor& predictor, Features x,
                                     const Matrix& scatter) {
  Matrix explained = predictor.Explained(x.topRows(std::min(kStrip, x.rows())));
  const Index width = explained.cols() + (2 * scatter.cols()) + (3 * x.cols());
  Supervisor::Loan loan = Supervisor::Borrow(8.0 * static_cast<double>(x.rows() * width));
  explained.conservativeResize(x.rows(), Eigen::NoChange);
  for (Index first = kStrip; first < x.rows(); first += kStrip) {
    Supervisor::Checkpoint();
    const Index rows = std::min(kStrip, x.rows() - first);
    explained.middleRows(first, rows) = predictor.Explained(x.middleRows(first, rows));
  }
  const bool prior_counts = explained.cols() > 0;  // or else all doubt is in the draws
  return {predictor.covariance(), prior_counts, x, scatter, std::move(explained), std::move(loan)};
}

Matrix Correlation::Block(Index first, Index count) const {
  Supervisor::Checkpoint();
  Matrix terms(count, kernel_.room());
  kernel_.Compute(x_.middleRows(first, count), terms);
  Matrix block = kernel_variance_ * terms.leftCols(size());
  block.noalias() += added_.middleRows(first, count) * added_.transpose();
  block.noalias() -= explained_.middleRows(first, count) * explained_.transpose();
  block = inverse_sd_.segment(first, count).asDiagonal() * block * inverse_sd_.asDiagonal();
  block.diagonal(first).setOnes();
  return block.cwiseMax(-1).cwiseMin(1);
}

Matrix Correlation::Draw(Index count, double resolution, Random& random) const {
  const Supervisor::Loan loan =
      Supervisor::Borrow(8.0 * static_cast<double>(size() * (size() + (2 * kStrip) + (2 * count))));
  Matrix all(size(), size());
  ForBlocks(Job::Inline(), size(), kStrip,
            [&](Index first, Index rows) { all.middleRows(first, rows) = Block(first, rows); });
  auto root = all.leftCols(PivotedCholeskyInPlace(all, resolution));
  root.rowwise().normalize();
  Matrix draws(count, size());
  ForBlocks(Job::Inline(), count, kStrip / 4, [&](Index first, Index rows) {
    draws.middleRows(first, rows) = Normals(rows, root.cols(), random) * root.transpose();
  });
  return draws;
}

}  // namespace gpserve
