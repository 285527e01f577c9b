#include "core/process/basis.h"

#include <algorithm>
#include <utility>

#include "core/math/linear_algebra.h"

namespace gpserve {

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
