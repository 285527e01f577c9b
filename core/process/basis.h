#pragma once

#include <cstdint>

#include "core/kernel/profile.h"
#include "core/math/job.h"
#include "core/math/matrix.h"

namespace gpserve {

// Explicit terms beside the kernel's. Unlike it, they do not fade far from the data.
enum class Trend : uint8_t { kNone, kConstant, kLinear };

// The arithmetic of everything that grows with the number of rows.
enum class Arithmetic : uint8_t { kSingle, kDouble };

// The prior: amplitude^2 rho(r^2) + trend_scale^2 h(x).h(x'), where h holds the trend's terms.
struct Covariance {
  Profile profile;
  Vector inverse_lengths;
  double amplitude = 1;
  Trend trend = Trend::kNone;
  double trend_scale = 1;

  Index dimensions() const { return inverse_lengths.size(); }
  Index trend_terms() const;
  double PriorVariance(std::span<const float> x) const;
  // trend_scale h(x)
  Matrix TrendTerms(Features x) const;
};

// Computes the raw terms of rows: h(x), then the correlation with each anchor.
template <typename T>
class BasisTerms {
 public:
  BasisTerms(const Covariance& covariance, Features anchors);

  Index size() const { return trend_terms_ + anchors_; }
  // The width that `out` needs. What lands beyond size() is finite, but means nothing.
  Index room() const { return Padded(trend_terms_ + points_.cols()); }

  void Compute(Features x, View<T> out) const;

  // The correlations with the first anchors, as many as `out` has columns, which are padded.
  void Correlate(Features x, View<T> out) const;

  // Given dE/drho for those correlations, which it overwrites, returns dE/d(log length) for each
  // feature and then dE/d(log smoothness).
  Eigen::RowVectorXd PullBack(Features x, MatrixOf<T>& by_rho) const;

 private:
  MatrixOf<T> Scaled(Features x) const;

  Profile profile_;
  Eigen::Matrix<T, 1, Eigen::Dynamic> inverse_lengths_;
  Index trend_terms_;
  Index anchors_;
  MatrixOf<T> points_;  // the scaled anchors, one in each column, padded
};

// A posterior in the raw terms t of any row. Its mean is `weights` t, and the data explain
// |`factor` t|^2 of the prior variance.
struct Expansion {
  Covariance covariance;
  FloatMatrix anchors;
  Arithmetic arithmetic = Arithmetic::kSingle;
  Matrix weights;  // a row for each function
  Matrix factor;   // lower triangular, or empty
};

// The finite basis psi(x) = whiten * terms(x), so that f(x) = psi(x).w with w ~ N(0, I). With every
// row as an anchor it gives the exact GP.
class Basis {
 public:
  Basis(Covariance covariance, FloatMatrix anchors, Arithmetic arithmetic,
        Job& job = Job::Inline());

  const Covariance& covariance() const { return covariance_; }
  const FloatMatrix& anchors() const { return anchors_; }
  Arithmetic arithmetic() const { return arithmetic_; }
  Index size() const { return whiten_.rows(); }

  // Lower triangular: trend_scale I for the trend, then amplitude L^-1, where L L^T is the anchors'
  // correlation matrix. So the first few terms are a basis by themselves.
  const Matrix& whiten() const { return whiten_; }

  // `w` has a column of weights for each function. The data explain |`explained` psi|^2 of the
  // prior variance. It is lower triangular, or empty.
  Expansion Expand(const Matrix& w, Matrix explained = {}, Job& job = Job::Inline()) const;

 private:
  Covariance covariance_;
  FloatMatrix anchors_;
  Arithmetic arithmetic_;
  Matrix whiten_;
};

}  // namespace gpserve
