#pragma once

#include <cstdint>

#include "core/math/simd.h"

namespace gpserve {

// Symmetric trees of one depth, laid out for vector loops.
struct TreeArrays {
  // A row for each level and a column for each tree. Their memory is padded.
  Rows<const int32_t> features;
  Rows<const float> thresholds;
  // A row for each leaf, tree after tree. Padding follows the last.
  Rows<const float> leaves;
};

// Writes, for each row, the sum of the leaves that it reaches. A row gets the same bits alone as in
// a batch.
void SumLeaves(const TreeArrays& arrays, Rows<const float> x, Rows<float> sums);

}  // namespace gpserve
