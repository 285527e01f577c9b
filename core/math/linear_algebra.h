#pragma once

#include "core/math/matrix.h"

// The BLAS and LAPACK routines that Eigen would not call, or not in place.
namespace gpserve {

// Keeps BLAS to the calling thread, and gives it fast kernels on processors newer than it knows.
// Call it before any product; calls after the first do nothing.
void PrepareBlas();

// Returns the lower triangular L with a = L L^T. If rounding has left `a` short of positive
// definite, it adds the little to the diagonal that mends it. Anything worse throws a Failure.
Matrix Cholesky(const Matrix& a);

// Returns L^-1, where a = L L^T.
Matrix InverseCholesky(const Matrix& a);

// Returns lower^T lower.
Matrix LowerGram(Matrix lower);

// rows = rows lower^T
template <typename T>
void TimesLowerTranspose(const MatrixOf<T>& lower, View<T> rows);

// Returns a lower.
Matrix TimesLower(Matrix a, const Matrix& lower);

// Returns lower^T a.
Matrix LowerTransposeTimes(const Matrix& lower, Matrix a);

// Adds rows^T rows to the lower triangle of `gram`.
template <typename T>
void AddGram(ConstView<T> rows, MatrixOf<T>& gram);

// Copies the lower triangle to the upper.
void Symmetrise(Matrix& a);

struct Eigensystem {
  Vector values;   // largest first, and none negative
  Matrix vectors;  // one in each row
};

// Decomposes a positive semi-definite matrix, in single precision.
Eigensystem Decompose(const Matrix& a);

}  // namespace gpserve
