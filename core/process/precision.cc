#include "core/process/precision.h"

#include <utility>

namespace gpserve {
namespace {

// vectors^T diag(weights) vectors
Matrix Recompose(const Matrix& vectors, const Vector& weights) {
  const Matrix scaled = weights.cwiseMax(0).cwiseSqrt().asDiagonal() * vectors;
  Matrix sum = Matrix::Zero(vectors.cols(), vectors.cols());
  AddGram<double>(scaled, sum);
  Symmetrise(sum);
  return sum;
}

}  // namespace

SharedPrecision::SharedPrecision(const Matrix& gram, Index functions, Job& job)
    : functions_(static_cast<double>(functions)) {
  const auto write_row = [&](Index i, RowView row) {
    row = gram.row(i).head(i + 1);
    row[i] += 1;
  };
  root_ = InverseCholesky(gram.rows(), write_row, job);
}

Matrix SharedPrecision::Solve(const Matrix& b) const {
  return LowerTransposeTimes(root_, LowerTimes(root_, b));
}

double SharedPrecision::LogDeterminant() const {
  return -2 * functions_ * root_.diagonal().array().log().sum();
}

Precision::Sums SharedPrecision::SumOverFunctions() const {
  Sums sums{.spread = LowerGramTriangle(root_), .explained = {}};
  Symmetrise(sums.spread);
  sums.spread *= functions_;
  sums.explained = -sums.spread;
  sums.explained.diagonal().array() += functions_;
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
