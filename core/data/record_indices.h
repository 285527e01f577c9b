#pragma once

#include <string>
#include <vector>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

inline std::vector<double> IndicesToSave(const std::vector<Index>& indices) {
  return {indices.begin(), indices.end()};
}

// Each is from 0 to `size - 1`.
inline std::vector<Index> ReadIndices(RecordReader saved, const std::string& name, Index size) {
  const std::vector<double>& indices = saved.Array(name);
  for (const double index : indices)
    RecordReader::Require(index >= 0 && index < static_cast<double>(size), name);
  return {indices.begin(), indices.end()};
}

}  // namespace gpserve
