#include "core/process/basis.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"

namespace gpserve {

Index Covariance::trend_terms() const {
  if (trend == Trend::kNone) return 0;
  return trend == Trend::kConstant ? 1 : 1 + dimensions();
}

double Covariance::PriorVariance(std::span<const float> x) const {
  double trend_norm = trend == Trend::kNone ? 0 : 1;
  if (trend == Trend::kLinear) {
    for (const float value : x) trend_norm += Square(value);
  }
  return (dimensions() > 0 ? Square(amplitude) : 0) + (Square(trend_scale) * trend_norm);
}

Matrix Covariance::TrendTerms(Features x) const {
  Matrix terms = Matrix::Constant(x.rows(), trend_terms(), trend_scale);
  if (trend == Trend::kLinear) terms.rightCols(x.cols()) = trend_scale * x.cast<double>();
  return terms;
}

template <typename T>
BasisTerms<T>::BasisTerms(const Covariance& covariance, Features anchors)
    : profile_(covariance.profile),
      inverse_lengths_(covariance.inverse_lengths.cast<T>()),
      trend_terms_(covariance.trend_terms()),
      anchors_(anchors.rows()),
      points_(PaddedCopy<T>(Scaled(anchors).transpose())) {}

template <typename T>
MatrixOf<T> BasisTerms<T>::Scaled(Features x) const {
  return x.cast<T>().array().rowwise() * inverse_lengths_.array();
}

template <typename T>
void BasisTerms<T>::Correlate(Features x, View<T> out) const {
  if (out.size() == 0) return;
  const MatrixOf<T> scaled = Scaled(x);
  // A few rows at a time, so that the profile finds the distances still in cache.
  constexpr Index kRows = 4;
  for (Index first = 0; first < x.rows(); first += kRows) {
    const Index count = std::min(kRows, x.rows() - first);
    Simd<T>().SquaredDistances(RowsOf(scaled.middleRows(first, count)),
                               RowsOf(points_.leftCols(out.cols())),
                               MutableRowsOf(out.middleRows(first, count)));
    for (Index i = first; i < first + count; ++i) Profiles<T>().Apply(profile_, SpanOf(out.row(i)));
  }
}

template <typename T>
void BasisTerms<T>::Compute(Features x, View<T> out) const {
  if (x.rows() == 0) return;
  Correlate(x, out.middleCols(trend_terms_, points_.cols()));
  out.rightCols(out.cols() - trend_terms_ - points_.cols()).setZero();
  if (trend_terms_ > 0) out.col(0).setOnes();
  if (trend_terms_ > 1) out.middleCols(1, x.cols()) = x.cast<T>();
}

template <typename T>
Eigen::RowVectorXd BasisTerms<T>::PullBack(Features x, MatrixOf<T>& by_rho) const {
  const Index d = x.cols();
  const auto points = points_.leftCols(by_rho.cols());
  const MatrixOf<T> scaled = Scaled(x);
  MatrixOf<T> distances(x.rows(), by_rho.cols());
  Simd<T>().SquaredDistances(RowsOf(scaled), RowsOf(points), MutableRowsOf(distances));
  Eigen::RowVectorXd gradient(d + 1);
  gradient[d] =
      profile_.smoothness * Profiles<T>().PullBack(profile_, SpanOf(distances), SpanOf(by_rho));

  // The sum of dE/d(r^2) (x - z)^2, multiplied out so that it is one matrix product.
  const MatrixOf<T>& by_r2 = by_rho;
  using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  const Column of_rows = by_r2.rowwise().sum();
  const Column of_anchors = by_r2.transpose() * Column::Ones(x.rows());
  MatrixOf<T> pulls = by_r2 * points.transpose();
  pulls = scaled.cwiseProduct((of_rows.asDiagonal() * scaled) - (2 * pulls));
  const Column sums =
      (pulls.transpose() * Column::Ones(x.rows())) + points.cwiseAbs2().lazyProduct(of_anchors);
  gradient.head(d) = -2 * sums.template cast<double>();
  return gradient;
}

template class BasisTerms<float>;
template class BasisTerms<double>;

Basis::Basis(Covariance covariance, FloatMatrix anchors, Arithmetic arithmetic, Job& job)
    : covariance_(std::move(covariance)), anchors_(std::move(anchors)), arithmetic_(arithmetic) {
  const Index m = anchors_.rows();
  const Index t = covariance_.trend_terms();
  const BasisTerms<double> terms(covariance_, anchors_);
  Matrix correlation(m, Padded(m));
  ForBlocks(job, m, kPadding, [&](Index first, Index count) {
    terms.Correlate(anchors_.middleRows(first, count),
                    correlation.block(first, 0, count, first + kPadding));
  });
  // The jitter bounds how much whitening can amplify the rounding errors of the terms.
  const double jitter = arithmetic == Arithmetic::kSingle ? 1e-5 : 1e-9;
  const auto write_row = [&](Index i, RowView row) {
    row.head(std::min(i + 1, t)).setZero();
    if (i >= t) row.tail(i + 1 - t) = correlation.row(i - t).head(i + 1 - t);
    row[i] += i < t ? 1 : jitter;
  };
  whiten_ = InverseCholesky(t + m, write_row, job);
  whiten_.topRows(t) *= covariance_.trend_scale;
  for (Index i = t; i < t + m; ++i) whiten_.row(i).head(i + 1) *= covariance_.amplitude;
}

Expansion Basis::Expand(const Matrix& w, Matrix explained, Job& job) const {
  return {covariance_, anchors_, arithmetic_, TimesLower(w.transpose(), whiten_),
          LowerTimesLower(std::move(explained), whiten_, job)};
}

}  // namespace gpserve
