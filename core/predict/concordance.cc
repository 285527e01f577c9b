#include "core/predict/concordance.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace gpserve {

std::optional<double> Concordance(std::vector<RankedDuration> rows) {
  std::vector<double> predictions(rows.size());
  std::ranges::transform(rows, predictions.begin(), &RankedDuration::predicted);
  std::ranges::sort(predictions);
  const auto rank_of = [&](const RankedDuration& row) {
    return static_cast<size_t>(std::ranges::lower_bound(predictions, row.predicted) -
                               predictions.begin());
  };
  // A Fenwick tree counts the longer durations by the rank of their predictions.
  std::vector<double> tree(rows.size() + 1);
  const auto below = [&](size_t rank) {
    double count = 0;
    for (; rank > 0; rank &= rank - 1) count += tree[rank];
    return count;
  };

  const auto length = [](const RankedDuration& row) {
    return std::pair(row.duration, row.censored);
  };
  std::ranges::sort(rows, std::greater(), length);
  double pairs = 0;
  double discordant = 0;
  for (size_t longer = 0; const RankedDuration& row : rows) {
    for (; length(rows[longer]) > length(row); ++longer) {
      for (size_t node = rank_of(rows[longer]) + 1; node < tree.size(); node += node & -node)
        tree[node] += rows[longer].count;
    }
    if (row.censored) continue;
    pairs += row.count * below(rows.size());
    discordant += row.count * (below(rank_of(row)) + below(rank_of(row) + 1)) / 2;
  }
  return pairs > 0 ? std::optional(1 - (discordant / pairs)) : std::nullopt;
}

}  // namespace gpserve
