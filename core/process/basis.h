#pragma once

#include <cstdint>

#include "core/kernel/basis_terms.h"
#include "core/math/job.h"

namespace gpserve {

// The arithmetic of everything that grows with the number of rows.
enum class Arithmetic : uint8_t { kSingle, kDouble };

// A posterior in the raw terms t of any row. Its mean is `weights` t, and the data explain
// |`factor` t|^2 of the prior variance.
struct Expansion {
  Covariance covariance;
  FloatMatrix anchors;
  Arithmetic arithmetic = Arithmetic::kSingle;
  Matrix weights;  // a row for each function
  Matrix factor;   // lower triangular, or empty
  // If the GP is exact, the lambdas of its sites, from which the factor can be made again.
  Vector lambda = {};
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
