#include "core/math/linear_algebra.h"

#include <cblas.h>

#include <algorithm>

#include "core/api/supervisor.h"

// LAPACK stores by column, so its upper triangle is our lower one. The last arguments are the
// lengths of Fortran's strings.
extern "C" {
void dpotrf_(const char*, const int*, double*, const int*, int*, size_t);
void dtrtri_(const char*, const char*, const int*, double*, const int*, int*, size_t, size_t);

void dlauum_(const char*, const int*, double*, const int*, int*, size_t);
}

namespace gpserve {
namespace {

int Int(Index size) { return static_cast<int>(size); }

// Exchanges two rows and columns, i <= j, of a symmetric matrix's strictly lower triangle.
void SwapBelowDiagonal(Matrix& a, Index i, Index j) {
  if (i == j) return;
  a.row(i).head(i).swap(a.row(j).head(i));
  a.col(i).segment(i + 1, j - i - 1).swap(a.row(j).segment(i + 1, j - i - 1).transpose());
  a.col(i).tail(a.rows() - j - 1).swap(a.col(j).tail(a.rows() - j - 1));
}

void Trmm(CBLAS_SIDE side, CBLAS_TRANSPOSE transpose, ConstView<double> lower, View<double> a,
          double factor = 1) {
  if (a.size() == 0) return;
  if (side == CblasLeft && a.cols() == 1 && factor == 1) {
    cblas_dtrmv(CblasRowMajor, CblasLower, transpose, CblasNonUnit, Int(a.rows()), lower.data(),
                Int(lower.outerStride()), a.data(), Int(a.outerStride()));
    return;
  }
  cblas_dtrmm(CblasRowMajor, side, CblasLower, transpose, CblasNonUnit, Int(a.rows()),
              Int(a.cols()), factor, lower.data(), Int(lower.outerStride()), a.data(),
              Int(a.outerStride()));
}

void Trmm(CBLAS_SIDE side, CBLAS_TRANSPOSE transpose, const FloatMatrix& lower, View<float> a) {
  if (a.size() == 0) return;
  cblas_strmm(CblasRowMajor, side, CblasLower, transpose, CblasNonUnit, Int(a.rows()),
              Int(a.cols()), 1, lower.data(), Int(lower.cols()), a.data(), Int(a.outerStride()));
}

bool CholeskyInPlace(View<double> a, const char* triangle = "U") {
  const int n = Int(a.rows());
  const int stride = Int(a.outerStride());
  int info = 0;
  dpotrf_(triangle, &n, a.data(), &stride, &info, 1);
  return info == 0;
}

// Halving the matrix puts nearly all the work in matrix products, which makes this three times
// faster than LAPACK's factorisation followed by its inversion.
bool InverseCholeskyInPlace(View<double> a, Job& job) {
  constexpr Index kSmall = 16;
  const int stride = Int(a.outerStride());
  if (a.rows() <= kSmall) {
    if (!CholeskyInPlace(a)) return false;
    const int n = Int(a.rows());
    int info = 0;
    dtrtri_("U", "N", &n, a.data(), &stride, &info, 1, 1);
    return info == 0;
  }
  const Index half = (a.rows() + kSmall) / (2 * kSmall) * kSmall;
  const Index rest = a.rows() - half;
  const View<double> top = a.topLeftCorner(half, half);
  View<double> corner = a.bottomLeftCorner(rest, half);
  View<double> bottom = a.bottomRightCorner(rest, rest);
  const auto corner_times_top = [&](CBLAS_TRANSPOSE transpose) {
    ForSlabs(job, rest, [&](Index first, Index count) {
      Trmm(CblasRight, transpose, top, corner.middleRows(first, count));
    });
  };
  if (!InverseCholeskyInPlace(top, job)) return false;
  corner_times_top(CblasTrans);
  ForSlabs(job, rest, [&](Index first, Index count) {
    const double* slab = &corner(first, 0);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, Int(count), Int(first), Int(half), -1,
                slab, stride, corner.data(), stride, 1, &bottom(first, 0), stride);
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, Int(count), Int(half), -1, slab, stride, 1,
                &bottom(first, first), stride);
  });
  if (!InverseCholeskyInPlace(bottom, job)) return false;
  corner_times_top(CblasNoTrans);
  ForSlabs(job, half, [&](Index first, Index count) {
    Trmm(CblasLeft, CblasNoTrans, bottom, corner.middleCols(first, count), -1);
  });
  return true;
}

Matrix Factor(Index size, absl::FunctionRef<void(Index, RowView)> write_row, Job& job,
              absl::FunctionRef<bool(Matrix&)> in_place) {
  Matrix factor(size, size);
  bool done = size == 0;
  for (double jitter = 0; !done && jitter < 2; jitter = std::max(100 * jitter, 1e-12)) {
    ForSlabs(job, size, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        write_row(i, factor.row(i).head(i + 1));
        factor(i, i) += jitter * std::max(factor(i, i), 1.0);
        factor.row(i).tail(size - i - 1).setZero();
      }
    });
    done = in_place(factor);
  }
  // LAPACK passes NaN through in silence.
  if (!done || !factor.diagonal().allFinite()) {
    throw Failure(absl::InternalError("a matrix factorisation broke down"));
  }
  return factor;
}

Matrix Factor(const Matrix& a, absl::FunctionRef<bool(Matrix&)> in_place) {
  return Factor(
      a.rows(), [&](Index i, RowView row) { row = a.row(i).head(i + 1); }, Job::Inline(), in_place);
}

}  // namespace

Matrix Cholesky(const Matrix& a) {
  return Factor(a, [](Matrix& factor) { return CholeskyInPlace(factor); });
}

Matrix ReverseCholesky(const Matrix& a) {
  return Factor(a, [](Matrix& factor) {
    // Reversing the storage reverses both the rows and the columns.
    std::ranges::reverse(SpanOf(factor));
    const bool done = CholeskyInPlace(factor, "L");
    std::ranges::reverse(SpanOf(factor));
    return done;
  });
}

Matrix InverseCholesky(const Matrix& a) {
  return Factor(a, [](Matrix& factor) { return InverseCholeskyInPlace(factor, Job::Inline()); });
}

Matrix InverseCholesky(Index size, absl::FunctionRef<void(Index, RowView)> write_row, Job& job) {
  return Factor(size, write_row, job,
                [&](Matrix& factor) { return InverseCholeskyInPlace(factor, job); });
}

Index PivotedCholeskyInPlace(Matrix& a, double tolerance) {
  constexpr Index kPanel = 64;
  const Index n = a.rows();
  Eigen::Transpositions<Eigen::Dynamic> swaps(n);
  swaps.setIdentity();
  Vector left = a.diagonal();
  Index rank = 0;
  for (Index pivot = 0; rank < n && left.tail(n - rank).maxCoeff(&pivot) > tolerance; ++rank) {
    Supervisor::Checkpoint();
    // Finished columns are taken from the rest of the matrix a panel at a time.
    const Index pending = rank % kPanel;
    if (rank > 0 && pending == 0) {
      a.bottomRightCorner(n - rank, n - rank)
          .selfadjointView<Eigen::Lower>()
          .rankUpdate(a.block(rank, rank - kPanel, n - rank, kPanel), -1);
    }
    pivot += rank;
    swaps[rank] = Int(pivot);
    std::swap(left[rank], left[pivot]);
    SwapBelowDiagonal(a, rank, pivot);

    const Index below = n - rank - 1;
    a(rank, rank) = std::sqrt(left[rank]);
    const auto panel = a.middleCols(rank - pending, pending);
    const Vector column =
        (a.col(rank).tail(below) - (panel.bottomRows(below) * panel.row(rank).transpose())) /
        a(rank, rank);
    a.col(rank).tail(below) = column;
    left.tail(below) -= column.cwiseAbs2();
  }
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  a = swaps.transpose() * a;
  return rank;
}

Matrix LowerGramTriangle(Matrix lower) {
  const int n = Int(lower.rows());
  int info = 0;
  if (n > 0) dlauum_("U", &n, lower.data(), &n, &info, 1);
  return lower;
}

template <typename T>
void TimesLowerTranspose(const MatrixOf<T>& lower, View<T> rows) {
  Trmm(CblasRight, CblasTrans, lower, rows);
}

template void TimesLowerTranspose(const FloatMatrix&, View<float>);
template void TimesLowerTranspose(const Matrix&, View<double>);

Matrix TimesLower(Matrix a, const Matrix& lower) {
  Trmm(CblasRight, CblasNoTrans, lower, a);
  return a;
}

Matrix LowerTimesLower(Matrix a, const Matrix& lower, Job& job) {
  if (a.size() == 0) return a;
  ForSlabs(job, a.rows(), [&](Index first, Index count) {
    Trmm(CblasRight, CblasNoTrans, lower, a.block(first, 0, count, first + count));
  });
  return a;
}

Matrix LowerTimes(const Matrix& lower, Matrix a) {
  Trmm(CblasLeft, CblasNoTrans, lower, a);
  return a;
}

Matrix SymmetricTimes(ConstView<double> symmetric, const Matrix& a) {
  if (a.cols() == 1) return Vector(symmetric.selfadjointView<Eigen::Lower>() * a.col(0));
  return symmetric.selfadjointView<Eigen::Lower>() * a;
}

Matrix LowerTransposeTimes(const Matrix& lower, Matrix a) {
  Trmm(CblasLeft, CblasTrans, lower, a);
  return a;
}

template <typename T>
void AddGram(ConstView<T> rows, MatrixOf<T>& gram) {
  if (rows.size() == 0) return;
  const auto call = [&](auto syrk) {
    syrk(CblasRowMajor, CblasLower, CblasTrans, Int(rows.cols()), Int(rows.rows()), 1, rows.data(),
         Int(rows.outerStride()), 1, gram.data(), Int(gram.cols()));
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_ssyrk);
  } else {
    call(cblas_dsyrk);
  }
}

template void AddGram(ConstView<float>, FloatMatrix&);
template void AddGram(ConstView<double>, Matrix&);

void Symmetrise(Matrix& a) {
  constexpr Index kTile = 32;  // so that the columns being written stay in cache
  for (Index top = 0; top < a.rows(); top += kTile) {
    for (Index j = 0; j < std::min(top + kTile, a.rows()); ++j) {
      for (Index i = std::max(top, j + 1); i < std::min(top + kTile, a.rows()); ++i) {
        a(j, i) = a(i, j);
      }
    }
  }
}

}  // namespace gpserve
