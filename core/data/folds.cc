#include "core/data/folds.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"

namespace gpserve {

std::vector<Piece> DealIntoFolds(const Vector& counts, int folds, Random& random) {
  constexpr double kMostDealtSingly = 200;
  std::vector<Piece> pieces;
  for (Index row = 0; row < counts.size(); ++row) {
    if (counts[row] < 2) {
      pieces.push_back({row, static_cast<int>(row % folds)});
      continue;
    }
    Vector dealt = Vector::Zero(folds);
    if (counts[row] <= kMostDealtSingly) {
      for (int k = 0; k + 1 <= counts[row]; ++k)
        ++dealt[static_cast<Index>(random.Below(static_cast<size_t>(folds)))];
    } else {
      const double mean = counts[row] / folds;
      for (double& count : dealt) count = std::max(mean + (std::sqrt(mean) * random.Normal()), 1.0);
    }
    for (int fold = 0; fold < folds; ++fold) {
      if (dealt[fold] > 0) pieces.push_back({row, fold, dealt[fold] / dealt.sum()});
    }
  }
  return pieces;
}

std::vector<Piece> DealGroupsIntoFolds(std::span<const RowContext> row_contexts, int folds) {
  absl::flat_hash_map<Index, int> fold_of_group;
  std::vector<Piece> pieces;
  for (const RowContext& row_context : row_contexts) {
    const auto next = static_cast<int>(std::ssize(fold_of_group) % folds);
    pieces.push_back(
        {std::ssize(pieces), fold_of_group.try_emplace(row_context.group, next).first->second});
  }
  return pieces;
}

}  // namespace gpserve
