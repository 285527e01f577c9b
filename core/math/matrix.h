#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <concepts>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "core/math/random.h"
#include "core/math/simd.h"

namespace gpserve {

// Matrices are stored by row, because a row of data is the unit of all the work.
template <typename T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrix = MatrixOf<double>;
using FloatMatrix = MatrixOf<float>;
using Vector = Eigen::VectorXd;

template <typename T>
using View = Eigen::Ref<MatrixOf<T>>;
template <typename T>
using ConstView = Eigen::Ref<const MatrixOf<T>>;

// Encoded predictors, a row for each row of data.
using Features = ConstView<float>;

template <typename M>
auto RowsOf(const M& matrix) {
  return Rows<const typename M::Scalar>{matrix.data(), matrix.rows(), matrix.cols(),
                                        matrix.outerStride()};
}

template <typename M>
auto MutableRowsOf(M&& matrix) {
  return Rows<typename std::remove_reference_t<M>::Scalar>{matrix.data(), matrix.rows(),
                                                           matrix.cols(), matrix.outerStride()};
}

// The entries of a vector, a whole matrix or one row of it.
template <typename M>
auto SpanOf(M&& values) {
  return std::span(values.data(), static_cast<size_t>(values.size()));
}

inline Vector ToVector(std::span<const double> values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

template <typename T = double>
MatrixOf<T> Normals(Index rows, Index columns, Random& random) {
  MatrixOf<T> normals(rows, columns);
  for (T& value : SpanOf(normals)) value = static_cast<T>(random.Normal());
  return normals;
}

inline Vector ColumnVariances(const Matrix& values) {
  const Eigen::RowVectorXd mean = values.colwise().mean();
  return (values.rowwise() - mean).colwise().squaredNorm() / static_cast<double>(values.rows());
}

// A copy whose rows are padded with `filler` for the vector loops.
template <typename T, typename M>
MatrixOf<T> PaddedCopy(const M& matrix, T filler = 0) {
  MatrixOf<T> padded = MatrixOf<T>::Constant(matrix.rows(), Padded(matrix.cols()), filler);
  padded.leftCols(matrix.cols()) = matrix.template cast<T>();
  return padded;
}

// 0, 1, 2 and so on.
template <typename T = Index>
std::vector<T> Iota(std::integral auto count) {
  std::vector<T> all(static_cast<size_t>(count));
  std::iota(all.begin(), all.end(), T{0});
  return all;
}

// The indices of a vector's values, from the least. Ties keep their order.
template <typename Values>
std::vector<Index> OrderOf(const Values& values) {
  std::vector<Index> order = Iota(values.size());
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  return order;
}

}  // namespace gpserve
