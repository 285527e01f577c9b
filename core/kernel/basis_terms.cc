#include "core/kernel/basis_terms.h"

#include <algorithm>

namespace gpserve {

template <typename T>
BasisTerms<T>::BasisTerms(const Covariance& covariance, Features anchors)
    : loops_(&covariance.family->Loops<T>()),
      shape_(covariance.shape),
      trend_terms_(covariance.trend_terms()),
      anchors_(anchors.rows()),
      inverse_lengths_(covariance.inverse_lengths.cast<T>()),
      points_(PaddedCopy<T>(Scaled(anchors).transpose())) {}

template <typename T>
void BasisTerms<T>::Correlate(Features x, View<T> out) const {
  if (out.size() == 0) return;
  const MatrixOf<T> scaled = Scaled(x);
  // A few rows at a time, so that the kernel finds the distances still in cache.
  constexpr Index kRows = 4;
  for (Index first = 0; first < x.rows(); first += kRows) {
    const Index count = std::min(kRows, x.rows() - first);
    Simd<T>().SquaredDistances(RowsOf(scaled.middleRows(first, count)),
                               RowsOf(points_.leftCols(out.cols())),
                               MutableRowsOf(out.middleRows(first, count)));
    for (Index i = first; i < first + count; ++i) loops_->Correlate(shape_, SpanOf(out.row(i)));
  }
}

template <typename T>
Eigen::RowVectorXd BasisTerms<T>::PullBack(Features x, MatrixOf<T>& by_rho) const {
  const auto anchors = points_.leftCols(by_rho.cols());
  const MatrixOf<T> scaled = Scaled(x);
  MatrixOf<T> distances(x.rows(), by_rho.cols());
  Simd<T>().SquaredDistances(RowsOf(scaled), RowsOf(anchors), MutableRowsOf(distances));
  Eigen::RowVectorXd gradient = Eigen::RowVectorXd::Zero(x.cols() + 1);
  gradient[x.cols()] = shape_ * loops_->PullBack(shape_, SpanOf(distances), SpanOf(by_rho));

  // The sum of dE/d(r^2) (x - z)^2, multiplied out so that it is one matrix product.
  const MatrixOf<T>& by_r2 = by_rho;
  using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  const Column of_rows = by_r2.rowwise().sum();
  const Column of_anchors = by_r2.transpose() * Column::Ones(x.rows());
  MatrixOf<T> pulls = by_r2 * anchors.transpose();
  pulls = scaled.cwiseProduct((of_rows.asDiagonal() * scaled) - (2 * pulls));
  const Column sums =
      (pulls.transpose() * Column::Ones(x.rows())) + anchors.cwiseAbs2().lazyProduct(of_anchors);
  gradient.head(x.cols()) = -2 * sums.transpose().template cast<double>();
  return gradient;
}

template <typename T>
void BasisTerms<T>::Compute(Features x, View<T> out) const {
  if (x.rows() == 0) return;
  Correlate(x, out.middleCols(trend_terms_, Padded(anchors_)));
  out.rightCols(out.cols() - trend_terms_ - Padded(anchors_)).setZero();
  if (trend_terms_ > 0) out.col(0).setOnes();
  if (trend_terms_ > 1) out.middleCols(1, x.cols()) = x.cast<T>();
}

template class BasisTerms<float>;
template class BasisTerms<double>;

}  // namespace gpserve
