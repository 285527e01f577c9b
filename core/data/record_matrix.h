#pragma once

#include <string>
#include <vector>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// A matrix of known width from a record.
template <typename T>
MatrixOf<T> ReadMatrix(RecordReader saved, const std::string& name, Index columns) {
  const std::vector<T>& values = saved.Array<T>(name);
  const Index rows = columns > 0 ? std::ssize(values) / columns : 0;
  RecordReader::Require(rows * columns == std::ssize(values), name);
  return Eigen::Map<const MatrixOf<T>>(values.data(), rows, columns);
}

}  // namespace gpserve
