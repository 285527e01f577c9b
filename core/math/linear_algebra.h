#pragma once

#include "absl/functional/function_ref.h"
#include "core/math/job.h"
#include "core/math/matrix.h"

// The BLAS and LAPACK routines that Eigen would not call, or not in place.

namespace gpserve {

// Returns the lower triangular L with a = L L^T. If rounding has left `a` short of positive
// definite, it adds the little to the diagonal that mends it. Anything worse throws a Failure.
Matrix Cholesky(const Matrix& a);

// The same for a = L^T L, of which it reads the lower triangle.
Matrix ReverseCholesky(const Matrix& a);

// Returns L^-1, where a = L L^T.
Matrix InverseCholesky(const Matrix& a);

// The same for a matrix that is not stored: write_row(i, row) gives row i, up to the diagonal.
using RowView = Eigen::Ref<Eigen::RowVectorXd>;
Matrix InverseCholesky(Index size, absl::FunctionRef<void(Index, RowView)> write_row, Job& job);

// Returns a rank, and puts in so many first columns of the positive semi-definite `a` an R with
// R R^T = a. The rank is just enough to leave less than `tolerance` of every diagonal entry, so a
// singular matrix needs no jitter. Unlike LAPACK's, it can be ended by a Supervisor.
Index PivotedCholeskyInPlace(Matrix& a, double tolerance);

// Returns the lower triangle of lower^T lower.
Matrix LowerGramTriangle(Matrix lower);

// rows = rows lower^T
template <typename T>
void TimesLowerTranspose(const MatrixOf<T>& lower, View<T> rows);

// Returns a lower.
Matrix TimesLower(Matrix a, const Matrix& lower);

// Returns a lower, for an `a` that is lower triangular too.
Matrix LowerTimesLower(Matrix a, const Matrix& lower, Job& job);

// Returns lower a.
Matrix LowerTimes(const Matrix& lower, Matrix a);

// Returns symmetric a, and reads only the lower triangle.
Matrix SymmetricTimes(ConstView<double> symmetric, const Matrix& a);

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
Eigensystem Decompose(const Matrix& a, Job& job = Job::Inline());

}  // namespace gpserve
