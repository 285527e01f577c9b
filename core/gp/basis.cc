#include "core/gp/basis.h"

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

template <typename T>
Terms<T>::Terms(const Covariance& covariance, const FloatMatrix& anchors)
    : profile_(covariance.profile),
      inverse_lengths_(covariance.inverse_lengths.cast<T>()),
      trend_terms_(covariance.trend_terms()),
      anchors_(anchors.rows()),
      points_(PaddedCopy<T>(Scaled(anchors).transpose())) {}

template <typename T>
MatrixOf<T> Terms<T>::Scaled(Features x) const {
  return x.cast<T>().array().rowwise() * inverse_lengths_.array();
}

template <typename T>
void Terms<T>::Compute(Features x, View<T> out) const {
  if (x.rows() == 0) return;
  const MatrixOf<T> scaled = Scaled(x);
  const Index width = points_.cols();
  // A few rows at a time, so that the profile finds the distances still in cache.
  constexpr Index kRows = 4;
  for (Index first = 0; first < x.rows(); first += kRows) {
    const Index count = std::min(kRows, x.rows() - first);
    const Rows<T> distances = MutableRowsOf(out.block(first, trend_terms_, count, width));
    Simd<T>().SquaredDistances(RowsOf(scaled.middleRows(first, count)), RowsOf(points_), distances);
    for (Index i = 0; i < count; ++i) {
      Profiles<T>().Apply(profile_, {distances[i], static_cast<size_t>(width)});
    }
  }
  out.rightCols(out.cols() - trend_terms_ - width).setZero();
  if (trend_terms_ > 0) out.col(0).setOnes();
  if (trend_terms_ > 1) out.middleCols(1, x.cols()) = x.cast<T>();
}

template class Terms<float>;
template class Terms<double>;

Basis::Basis(Covariance covariance, FloatMatrix anchors, Arithmetic arithmetic)
    : covariance_(std::move(covariance)), anchors_(std::move(anchors)), arithmetic_(arithmetic) {
  const Index m = anchors_.rows();
  const Index t = covariance_.trend_terms();
  whiten_ = Matrix::Zero(t + m, t + m);
  whiten_.diagonal().head(t).setConstant(covariance_.trend_scale);
  if (m == 0) return;

  const Terms<double> terms(covariance_, anchors_);
  Matrix raw(m, terms.room());
  terms.Compute(anchors_, raw);
  Matrix correlation = raw.middleCols(t, m);
  // The jitter bounds how much whitening can amplify the rounding errors of the terms.
  correlation.diagonal().array() += arithmetic == Arithmetic::kSingle ? 1e-5 : 1e-9;
  whiten_.bottomRightCorner(m, m) = covariance_.amplitude * InverseCholesky(correlation);
}

}  // namespace gpserve
