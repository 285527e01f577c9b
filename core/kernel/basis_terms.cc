#include "core/kernel/basis_terms.h"

#include <algorithm>

namespace gpserve {

template <typename T>
BasisTerms<T>::Summand::Summand(const RadialKernel& kernel, double share_of_sum, Features anchors)
    : loops(&kernel.family->Loops<T>()), shape(kernel.shape), share(static_cast<T>(share_of_sum)) {
  for (Index j = 0; j < kernel.inverse_lengths.size(); ++j) {
    if (kernel.inverse_lengths[j] != 0) features.push_back(j);
  }
  inverse_lengths = kernel.inverse_lengths(features).template cast<T>();
  points = PaddedCopy<T>(Scaled(anchors).transpose());
}

template <typename T>
MatrixOf<T> BasisTerms<T>::Summand::Scaled(Features x) const {
  if (x.cols() == inverse_lengths.size())
    return x.cast<T>().array().rowwise() * inverse_lengths.array();
  return Scaled(FloatMatrix(x(Eigen::seqN(0, x.rows()), features)));
}

template <typename T>
void BasisTerms<T>::Summand::Correlate(Features x, View<T> out) const {
  const MatrixOf<T> scaled = Scaled(x);
  // A few rows at a time, so that the kernel finds the distances still in cache.
  constexpr Index kRows = 4;
  for (Index first = 0; first < x.rows(); first += kRows) {
    const Index count = std::min(kRows, x.rows() - first);
    Simd<T>().SquaredDistances(RowsOf(scaled.middleRows(first, count)),
                               RowsOf(points.leftCols(out.cols())),
                               MutableRowsOf(out.middleRows(first, count)));
    for (Index i = first; i < first + count; ++i) loops->Correlate(shape, SpanOf(out.row(i)));
  }
}

template <typename T>
Eigen::RowVectorXd BasisTerms<T>::Summand::PullBack(Features x, MatrixOf<T>& by_rho) const {
  const auto anchors = points.leftCols(by_rho.cols());
  const MatrixOf<T> scaled = Scaled(x);
  MatrixOf<T> distances(x.rows(), by_rho.cols());
  Simd<T>().SquaredDistances(RowsOf(scaled), RowsOf(anchors), MutableRowsOf(distances));
  Eigen::RowVectorXd gradient = Eigen::RowVectorXd::Zero(x.cols() + 1);
  gradient[x.cols()] = shape * loops->PullBack(shape, SpanOf(distances), SpanOf(by_rho));

  // The sum of dE/d(r^2) (x - z)^2, multiplied out so that it is one matrix product.
  const MatrixOf<T>& by_r2 = by_rho;
  using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  const Column of_rows = by_r2.rowwise().sum();
  const Column of_anchors = by_r2.transpose() * Column::Ones(x.rows());
  MatrixOf<T> pulls = by_r2 * anchors.transpose();
  pulls = scaled.cwiseProduct((of_rows.asDiagonal() * scaled) - (2 * pulls));
  const Column sums =
      (pulls.transpose() * Column::Ones(x.rows())) + anchors.cwiseAbs2().lazyProduct(of_anchors);
  gradient(features) = -2 * sums.transpose().template cast<double>();
  return gradient;
}

template <typename T>
BasisTerms<T>::BasisTerms(const Covariance& covariance, Features anchors)
    : trend_terms_(covariance.trend_terms()), anchors_(anchors.rows()) {
  for (const RadialKernel& kernel : covariance.kernels) {
    summands_.emplace_back(kernel, covariance.Share(kernel), anchors);
  }
}

template <typename T>
void BasisTerms<T>::Correlate(Features x, View<T> out) const {
  if (out.size() == 0) return;
  if (summands_.size() == 1) return summands_.front().Correlate(x, out);
  out.setZero();
  MatrixOf<T> rho(out.rows(), out.cols());
  for (const Summand& summand : summands_) {
    summand.Correlate(x, rho);
    out += summand.share * rho;
  }
}

template <typename T>
void BasisTerms<T>::Compute(Features x, View<T> out) const {
  if (x.rows() == 0) return;
  Correlate(x, out.middleCols(trend_terms_, Padded(anchors_)));
  out.rightCols(out.cols() - trend_terms_ - Padded(anchors_)).setZero();
  if (trend_terms_ > 0) out.col(0).setOnes();
  if (trend_terms_ > 1) out.middleCols(1, x.cols()) = x.cast<T>();
}

template <typename T>
Eigen::RowVectorXd BasisTerms<T>::PullBack(Features x, MatrixOf<T>& by_rho) const {
  if (summands_.size() == 1) return summands_.front().PullBack(x, by_rho);
  Matrix gradient(std::ssize(summands_), x.cols() + 2);
  Vector shares(gradient.rows());
  MatrixOf<T> rho(by_rho.rows(), by_rho.cols());
  for (Index k = 0; const Summand& summand : summands_) {
    summand.Correlate(x, rho);
    MatrixOf<T> by_own = summand.share * by_rho;
    shares[k] = summand.share;
    gradient(k, 0) = 2 * by_own.cwiseProduct(rho).sum();
    gradient.row(k++).tail(x.cols() + 1) = summand.PullBack(x, by_own);
  }
  // What one kernel's share gains, the others lose.
  gradient.col(0) -= gradient.col(0).sum() * shares;
  return Eigen::Map<Eigen::RowVectorXd>(gradient.data() + 1, gradient.size() - 1);
}

template class BasisTerms<float>;
template class BasisTerms<double>;

}  // namespace gpserve
