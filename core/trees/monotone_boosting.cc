#include "core/trees/monotone_boosting.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

void OrderLeaves(std::span<const int> directions, std::span<const float> weights,
                 std::span<float> leaves) {
  constexpr int kSweeps = 8;
  // Visits the leaves that differ in one constrained cut, with the one that must be lower first.
  const auto for_each_pair = [&](const auto& visit) {
    for (size_t bit = 1; const int direction : directions) {
      for (size_t leaf = 0; direction != 0 && leaf < leaves.size(); ++leaf) {
        if (((leaf & bit) == 0) == (direction > 0)) visit(leaf, leaf ^ bit);
      }
      bit *= 2;
    }
  };
  // Pooling adjacent violators comes near to isotonic regression, and a running maximum finishes.
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for_each_pair([&](size_t low, size_t high) {
      if (leaves[low] > leaves[high])
        leaves[low] = leaves[high] =
            std::lerp(leaves[low], leaves[high], weights[high] / (weights[low] + weights[high]));
    });
  }
  for_each_pair(
      [&](size_t low, size_t high) { leaves[high] = std::max(leaves[high], leaves[low]); });
}

}  // namespace gpserve
