#pragma once

#include "core/math/linear_algebra.h"

namespace gpserve {

// The precision A = I + gram (x) coupling of a Gaussian over the basis weights, which have a row
// for each term and a column for each function. A_k is its block for the k-th eigenvalue c_k of the
// coupling.
class Precision {
 public:
  virtual ~Precision() = default;

  // A^-1 b
  virtual Matrix Solve(const Matrix& b) const = 0;

  virtual double LogDeterminant() const = 0;

  struct Sums {
    Matrix spread;     // of c_k A_k^-1
    Matrix explained;  // of I - A_k^-1
  };
  // The sums over k that the gradient of the evidence needs.
  virtual Sums SumOverFunctions() const = 0;
};

// The functions are independent and share one precision, I + gram.
class SharedPrecision final : public Precision {
 public:
  SharedPrecision(const Matrix& gram, Index functions, Job& job);

  Matrix Solve(const Matrix& b) const override;
  double LogDeterminant() const override;
  Sums SumOverFunctions() const override;

  // Lower triangular, with root^T root = A^-1.
  const Matrix& root() const { return root_; }

 private:
  Matrix root_;
  double functions_;
};

// The functions are coupled. Two small eigendecompositions diagonalise it.
class KroneckerPrecision final : public Precision {
 public:
  KroneckerPrecision(Eigensystem gram, const Matrix& coupling);

  Matrix Solve(const Matrix& b) const override;
  // Turns standard normal noise into a draw from N(0, A^-1). The square root is the symmetric one,
  // so it varies smoothly with the hyperparameters.
  Matrix Colour(const Matrix& noise) const;
  double LogDeterminant() const override;
  Sums SumOverFunctions() const override;

  const Eigensystem& gram() const { return gram_; }
  const Eigensystem& coupling() const { return coupling_; }

  // The posterior variance along each pair of a direction of the gram and one of the coupling.
  const Matrix& variances() const { return variances_; }
  // How many values the data determine in each function.
  Eigen::RowVectorXd DegreesOfFreedom() const {
    return (1 - variances_.array()).colwise().sum().matrix() * coupling_.vectors.cwiseAbs2();
  }

 private:
  Matrix Rescale(const Matrix& b, const Matrix& factors) const;

  Eigensystem gram_;
  Eigensystem coupling_;
  Matrix variances_;
};

}  // namespace gpserve
