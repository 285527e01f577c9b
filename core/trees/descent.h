#pragma once

#include <cstdint>

#include "core/math/simd.h"

namespace gpserve {

// Writes the number of the leaf that one row reaches in each symmetric tree. `features` and
// `thresholds` have a row for each level, and their width is padded.
void Descend(const float* row, Rows<const int32_t> features, Rows<const float> thresholds,
             int32_t* leaves);

}  // namespace gpserve
