// LAPACK's ssyevd would take seconds on the largest matrices, on one thread and deaf to a cancel.
// These are its three steps. LAPACK stores by column, so its columns are our rows.
#include <cblas.h>

#include "core/api/failure.h"
#include "core/math/linear_algebra.h"

// The last arguments are the lengths of Fortran's strings.
extern "C" {
void slatrd_(const char*, const int*, const int*, float*, const int*, float*, float*, float*,
             const int*, size_t);
void ssytd2_(const char*, const int*, float*, const int*, float*, float*, float*, int*, size_t);
void sstedc_(const char*, const int*, float*, float*, float*, const int*, float*, const int*, int*,
             const int*, int*, size_t);
void sormtr_(const char*, const char*, const char*, const int*, const int*, float*, const int*,
             const float*, float*, const int*, float*, const int*, int*, size_t, size_t, size_t);
}

namespace gpserve {
namespace {

constexpr int kPanel = 32;

void Require(bool sound) {
  if (!sound) throw Failure(absl::InternalError("an eigendecomposition broke down"));
}

// a = Q T Q^T, where Q is a product of reflections.
struct Tridiagonal {
  Tridiagonal(const Matrix& a, Job& job)
      : reflections(a.cast<float>()), factors(a.rows()), diagonal(a.rows()), beside(a.rows()) {
    Require(reflections.allFinite());
    const int n = static_cast<int>(a.rows());
    FloatMatrix update(kPanel, n);
    int i = 0;
    int left = n;
    for (; left > 2 * kPanel; i += kPanel, left -= kPanel) {
      job.Checkpoint();
      slatrd_("L", &left, &kPanel, &reflections(i, i), &n, &beside[i], &factors[i], update.data(),
              &n, 1);
      cblas_ssyr2k(CblasColMajor, CblasLower, CblasNoTrans, left - kPanel, kPanel, -1,
                   &reflections(i, i + kPanel), n, &update(0, kPanel), n, 1,
                   &reflections(i + kPanel, i + kPanel), n);
    }
    diagonal = reflections.diagonal();
    int info = 0;
    ssytd2_("L", &left, &reflections(i, i), &n, &diagonal[i], &beside[i], &factors[i], &info, 1);
  }

  FloatMatrix reflections;
  Eigen::VectorXf factors;
  Eigen::VectorXf diagonal;
  Eigen::VectorXf beside;
};

// Returns the eigenvectors of T, and leaves its eigenvalues in the diagonal, smallest first.
FloatMatrix Diagonalise(Tridiagonal& form) {
  const int n = static_cast<int>(form.diagonal.size());
  const int work_size = 1 + (4 * n) + (n * n);
  const int index_size = 3 + (5 * n);
  FloatMatrix vectors(n, n);
  Eigen::VectorXf work(work_size);
  Eigen::VectorXi indices(index_size);
  int info = 0;
  sstedc_("I", &n, form.diagonal.data(), form.beside.data(), vectors.data(), &n, work.data(),
          &work_size, indices.data(), &index_size, &info, 1);
  Require(info == 0 && form.diagonal.allFinite());
  return vectors;
}

}  // namespace

Eigensystem Decompose(const Matrix& a, Job& job) {
  Tridiagonal form(a, job);
  FloatMatrix vectors = Diagonalise(form);
  const int n = static_cast<int>(a.rows());
  ForSlabs(job, n, [&](Index first, Index count) {
    const int columns = static_cast<int>(count);
    const int work_size = 65 * (64 + columns);  // enough for its blocked algorithm
    Eigen::VectorXf work(work_size);
    int info = 0;
    sormtr_("L", "L", "N", &n, &columns, form.reflections.data(), &n, form.factors.data(),
            &vectors(first, 0), &n, work.data(), &work_size, &info, 1, 1, 1);
  });
  return {form.diagonal.reverse().cwiseMax(0).cast<double>(),
          vectors.colwise().reverse().cast<double>()};
}

}  // namespace gpserve
