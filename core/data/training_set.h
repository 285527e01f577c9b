#pragma once

#include <algorithm>
#include <vector>

#include "core/math/matrix.h"

namespace gpserve {

// Encoded rows in random order, so that the first few are a fair sample.
struct TrainingSet {
  FloatMatrix x;
  Vector weights;
  std::vector<size_t> column_of_feature;

  Index rows() const { return x.rows(); }
  Index dimensions() const { return x.cols(); }
  Features First(Index count) const { return x.topRows(std::min(count, rows())); }
  // The weighted mean of a value for each of the first rows.
  double Mean(const Vector& values) const {
    return weights.head(values.size()).dot(values) / weights.head(values.size()).sum();
  }
};

}  // namespace gpserve
