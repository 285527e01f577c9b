#include "core/math/linear_algebra.h"

#include <cblas.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "core/data/failure.h"

// LAPACK stores by column, so its upper triangle is our lower one. The last arguments are the
// lengths of Fortran's strings.
extern "C" {
void dpotrf_(const char*, const int*, double*, const int*, int*, size_t);
void dtrtri_(const char*, const char*, const int*, double*, const int*, int*, size_t, size_t);
void dlauum_(const char*, const int*, double*, const int*, int*, size_t);
void ssyevd_(const char*, const char*, const int*, float*, const int*, float*, float*, const int*,
             int*, const int*, int*, size_t, size_t);

// Only builds of OpenBLAS that choose their kernels at run time have these.
[[gnu::weak]] void gotoblas_dynamic_init();
[[gnu::weak]] void gotoblas_dynamic_quit();
}

namespace gpserve {
namespace {

int Int(Index size) { return static_cast<int>(size); }

// LAPACK passes NaN through in silence.
template <typename M>
void Check(int info, const M& result) {
  if (info != 0 || !result.allFinite()) {
    throw Failure(absl::InternalError("a matrix factorisation broke down"));
  }
}

void Trmm(CBLAS_SIDE side, CBLAS_TRANSPOSE transpose, ConstView<double> lower, View<double> a,
          double factor = 1) {
  if (a.size() == 0) return;
  cblas_dtrmm(CblasRowMajor, side, CblasLower, transpose, CblasNonUnit, Int(a.rows()),
              Int(a.cols()), factor, lower.data(), Int(lower.outerStride()), a.data(),
              Int(a.outerStride()));
}

void Trmm(CBLAS_SIDE side, CBLAS_TRANSPOSE transpose, const FloatMatrix& lower, View<float> a) {
  if (a.size() == 0) return;
  cblas_strmm(CblasRowMajor, side, CblasLower, transpose, CblasNonUnit, Int(a.rows()),
              Int(a.cols()), 1, lower.data(), Int(lower.cols()), a.data(), Int(a.outerStride()));
}

bool CholeskyInPlace(View<double> a) {
  const int n = Int(a.rows());
  const int stride = Int(a.outerStride());
  int info = 0;
  dpotrf_("U", &n, a.data(), &stride, &info, 1);
  return info == 0;
}

// Halving the matrix puts nearly all the work in matrix products, which makes this three times
// faster than LAPACK's factorisation followed by its inversion.
bool InverseCholeskyInPlace(View<double> a) {
  constexpr Index kSmall = 16;
  if (a.rows() <= kSmall) {
    if (!CholeskyInPlace(a)) return false;
    const int n = Int(a.rows());
    const int stride = Int(a.outerStride());
    int info = 0;
    dtrtri_("U", "N", &n, a.data(), &stride, &info, 1, 1);
    return info == 0;
  }
  const Index half = (a.rows() + kSmall) / (2 * kSmall) * kSmall;
  const Index rest = a.rows() - half;
  const View<double> top = a.topLeftCorner(half, half);
  View<double> corner = a.bottomLeftCorner(rest, half);
  View<double> bottom = a.bottomRightCorner(rest, rest);
  if (!InverseCholeskyInPlace(top)) return false;
  Trmm(CblasRight, CblasTrans, top, corner);
  cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, Int(rest), Int(half), -1, corner.data(),
              Int(a.outerStride()), 1, bottom.data(), Int(a.outerStride()));
  if (!InverseCholeskyInPlace(bottom)) return false;
  Trmm(CblasRight, CblasNoTrans, top, corner);
  Trmm(CblasLeft, CblasNoTrans, bottom, corner, -1);
  return true;
}

Matrix Factor(const Matrix& a, bool (*in_place)(View<double>)) {
  Matrix factor(a.rows(), a.rows());
  bool done = a.rows() == 0;
  for (double jitter = 0; !done && jitter < 2; jitter = std::max(100 * jitter, 1e-12)) {
    for (Index i = 0; i < a.rows(); ++i) {
      factor.row(i).head(i) = a.row(i).head(i);
      factor(i, i) = a(i, i) + (jitter * std::max(a(i, i), 1.0));
      factor.row(i).tail(a.rows() - i - 1).setZero();
    }
    done = in_place(factor);
  }
  Check(done ? 0 : 1, factor.diagonal());
  return factor;
}

// OpenBLAS goes by the processor's model number, and takes one that it does not know for a
// Pentium 4, which makes products five times slower.
void ChooseKernelsByFeatures() {
#if defined(__x86_64__)
  if (std::string_view(openblas_get_corename()) != "Prescott" || gotoblas_dynamic_init == nullptr ||
      __builtin_cpu_supports("avx2") == 0) {
    return;
  }
  setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") != 0 ? "SkylakeX" : "Haswell",
         /*replace=*/0);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
#endif
}

}  // namespace

void PrepareBlas() {
  static std::once_flag once;
  std::call_once(once, [] {
    openblas_set_num_threads(1);
    ChooseKernelsByFeatures();
  });
}

Matrix Cholesky(const Matrix& a) { return Factor(a, CholeskyInPlace); }

Matrix InverseCholesky(const Matrix& a) { return Factor(a, InverseCholeskyInPlace); }

Matrix LowerGram(Matrix lower) {
  const int n = Int(lower.rows());
  int info = 0;
  if (n > 0) dlauum_("U", &n, lower.data(), &n, &info, 1);
  Symmetrise(lower);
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

Eigensystem Decompose(const Matrix& a) {
  const int n = Int(a.rows());
  const int work_size = 1 + (70 * n) + (2 * n * n);
  const int index_size = 3 + (5 * n);
  FloatMatrix vectors = a.cast<float>();
  Check(0, vectors);
  Eigen::VectorXf values(n);
  Eigen::VectorXf work(work_size);
  Eigen::VectorXi indices(index_size);
  int info = 0;
  ssyevd_("V", "L", &n, vectors.data(), &n, values.data(), work.data(), &work_size, indices.data(),
          &index_size, &info, 1, 1);
  Check(info, values);
  return {values.reverse().cwiseMax(0).cast<double>(), vectors.colwise().reverse().cast<double>()};
}

}  // namespace gpserve
