#include "core/math/square_root.h"

#include <algorithm>
#include <cstddef>
#include <vector>

// LAPACK's Cholesky factorisation with pivoting.
extern "C" void dpstrf_(const char*, const int*, double*, const int*, int*, int*, const double*,
                        double*, int*, size_t);

namespace gpserve {

Matrix SquareRoot(Matrix a, double tolerance) {
  const auto n = static_cast<int>(a.rows());
  if (n == 0) return a;
  std::vector<int> pivots(static_cast<size_t>(n));
  Vector work(2 * a.rows());
  int rank = 0;
  int is_singular = 0;
  dpstrf_("U", &n, a.data(), &n, pivots.data(), &rank, &tolerance, work.data(), &is_singular, 1);

  Matrix root = Matrix::Zero(n, rank);
  for (Index i = 0; const int pivot : pivots) {
    const Index width = std::min<Index>(i + 1, rank);
    root.row(pivot - 1).head(width) = a.row(i++).head(width);
  }
  return root;
}

}  // namespace gpserve
