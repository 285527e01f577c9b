#pragma once

#include "core/kernel/covariance.h"

namespace gpserve {

// Computes the raw terms of rows: the trend's h(x), then the correlation with each anchor.
template <typename T>
class BasisTerms {
 public:
  BasisTerms(const Covariance& covariance, Features anchors);

  Index size() const { return trend_terms_ + anchors_; }
  // The width that `out` needs. What lands beyond size() is finite, but means nothing.
  Index room() const { return Padded(trend_terms_ + Padded(anchors_)); }
  void Compute(Features x, View<T> out) const;
  // The correlations with the first anchors, as many as `out` has columns, which are padded.
  void Correlate(Features x, View<T> out) const;
  // Given dE/drho for those correlations, which it overwrites, returns the gradient of E in the
  // covariance's correlation parameters.
  Eigen::RowVectorXd PullBack(Features x, MatrixOf<T>& by_rho) const;

 private:
  MatrixOf<T> Scaled(Features x) const {
    MatrixOf<T> scaled(x.rows(), x.cols());
    for (Index i = 0; i < x.rows(); ++i)
      scaled.row(i) = x.row(i).cast<T>().cwiseProduct(inverse_lengths_);
    return scaled;
  }

  const RadialLoops<T>* loops_;
  double shape_;
  Index trend_terms_;
  Index anchors_;
  Eigen::Matrix<T, 1, Eigen::Dynamic> inverse_lengths_;
  MatrixOf<T> points_;  // the scaled anchors, one in each column, padded
};

}  // namespace gpserve
