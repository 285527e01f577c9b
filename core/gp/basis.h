#pragma once

#include <cstdint>

#include "core/gp/profile.h"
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
};

// Computes the raw terms of rows: h(x), then the correlation with each anchor.
template <typename T>
class Terms {
 public:
  Terms(const Covariance& covariance, const FloatMatrix& anchors);

  Index size() const { return trend_terms_ + anchors_; }
  // The width that `out` needs. What lands beyond size() is finite, but means nothing.
  Index room() const { return Padded(trend_terms_ + points_.cols()); }

  void Compute(Features x, View<T> out) const;

  MatrixOf<T> Scaled(Features x) const;
  // The scaled anchors, one in each column, padded.
  const MatrixOf<T>& points() const { return points_; }

 private:
  Profile profile_;
  Eigen::Matrix<T, 1, Eigen::Dynamic> inverse_lengths_;
  Index trend_terms_;
  Index anchors_;
  MatrixOf<T> points_;
};

// The finite basis psi(x) = whiten * terms(x), so that f(x) = psi(x).w with w ~ N(0, I). With every
// row as an anchor it gives the exact GP.
class Basis {
 public:
  Basis(Covariance covariance, FloatMatrix anchors, Arithmetic arithmetic);

  const Covariance& covariance() const { return covariance_; }
  const FloatMatrix& anchors() const { return anchors_; }
  Arithmetic arithmetic() const { return arithmetic_; }
  Index size() const { return whiten_.rows(); }

  // Lower triangular: trend_scale I for the trend, then amplitude L^-1, where L L^T is the anchors'
  // correlation matrix. So the first few terms are a basis by themselves.
  const Matrix& whiten() const { return whiten_; }

 private:
  Covariance covariance_;
  FloatMatrix anchors_;
  Arithmetic arithmetic_;
  Matrix whiten_;
};

}  // namespace gpserve
