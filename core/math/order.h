#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/math/simd.h"

namespace gpserve {

// The indices of a vector's values, from the least. Ties keep their order.
template <typename Values>
std::vector<Index> OrderOf(const Values& values) {
  std::vector<Index> order(static_cast<size_t>(values.size()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  return order;
}

}  // namespace gpserve
