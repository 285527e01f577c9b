#include "core/gp/precision.h"

#include <utility>

namespace gpserve {
namespace {

Matrix PlusIdentity(Matrix gram) {
  gram.diagonal().array() += 1;
  return gram;
}

// vectors^T diag(weights) vectors
Matrix Recompose(const Matrix& vectors, const Vector& weights) {
  const Matrix scaled = weights.cwiseMax(0).cwiseSqrt().asDiagonal() * vectors;
  Matrix sum = Matrix::Zero(vectors.cols(), vectors.cols());
  AddGram<double>(scaled, sum);
  Symmetrise(sum);
  return sum;
}

}  // namespace

SharedPrecision::SharedPrecision(Matrix gram, Index free)
    : root_(InverseCholesky(PlusIdentity(std::move(gram)))), free_(static_cast<double>(free)) {}

Matrix SharedPrecision::Solve(const Matrix& b) const { return Colour(root_ * b); }

Matrix SharedPrecision::Colour(const Matrix& noise) const { return root_.transpose() * noise; }

double SharedPrecision::LogDeterminant() const {
  return -2 * free_ * root_.diagonal().array().log().sum();
}

Precision::Sums SharedPrecision::SumOverFunctions() const {
  Sums sums{.spread = free_ * LowerGram(root_), .explained = {}};
  sums.explained = -sums.spread;
  sums.explained.diagonal().array() += free_;
  return sums;
}

KroneckerPrecision::KroneckerPrecision(Eigensystem gram, const Matrix& coupling)
    : gram_(std::move(gram)),
      coupling_(Decompose(coupling)),
      variances_((1 + (gram_.values * coupling_.values.transpose()).array()).inverse()) {}

Matrix KroneckerPrecision::Rescale(const Matrix& b, const Matrix& factors) const {
  const Matrix rotated = Matrix(gram_.vectors * b) * coupling_.vectors.transpose();
  return gram_.vectors.transpose() * Matrix(rotated.cwiseProduct(factors) * coupling_.vectors);
}

Matrix KroneckerPrecision::Solve(const Matrix& b) const { return Rescale(b, variances_); }

Matrix KroneckerPrecision::Colour(const Matrix& noise) const {
  return Rescale(noise, variances_.cwiseSqrt());
}

double KroneckerPrecision::LogDeterminant() const { return -variances_.array().log().sum(); }

Precision::Sums KroneckerPrecision::SumOverFunctions() const {
  return {.spread = Recompose(gram_.vectors, variances_ * coupling_.values),
          .explained = Recompose(gram_.vectors, (1 - variances_.array()).rowwise().sum())};
}

}  // namespace gpserve
