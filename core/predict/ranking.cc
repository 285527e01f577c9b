#include "core/predict/ranking.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpserve {

double Ranking::Rounded(double score) const {
  return step_ > 0 ? step_ * std::floor(score / step_) : score;
}

void Ranking::Add(double log_odds, bool positive, double count) {
  constexpr double kFarthest = 1e3;
  Tie& tie = ties_[Rounded(std::isnan(log_odds) ? 0 : std::clamp(log_odds, -kFarthest, kFarthest))];
  (positive ? tie.positives : tie.negatives) += count;
  while (ties_.size() > most_) {
    step_ = std::max(4 * step_, 0x1p-16);
    for (const auto& [score, old] : std::exchange(ties_, {})) {
      ties_[Rounded(score)].positives += old.positives;
      ties_[Rounded(score)].negatives += old.negatives;
    }
  }
}

std::optional<Ranking::Areas> Ranking::Result() const {
  Tie above;
  Areas sums;
  for (const auto& [score, tie] : ties_) {
    sums.auc += tie.negatives * (above.positives + (tie.positives / 2));
    above.positives += tie.positives;
    above.negatives += tie.negatives;
    sums.average_precision += tie.positives * above.positives / (above.positives + above.negatives);
  }
  if (above.positives == 0 || above.negatives == 0) return std::nullopt;
  return Areas{sums.auc / (above.positives * above.negatives),
               sums.average_precision / above.positives};
}

Ranking::Decision Ranking::Cheapest(Costs costs) const {
  double cost = 0;
  for (const auto& [score, tie] : ties_) cost += costs.miss * tie.positives;
  Decision best{1, cost};
  for (auto tie = ties_.begin(); tie != ties_.end();) {
    const auto& [score, rows] = *tie++;
    cost += (costs.alarm * rows.negatives) - (costs.miss * rows.positives);
    if (cost >= best.cost) continue;
    // Midway to the next row below, whose score may have been rounded down.
    const double cut = tie == ties_.end() ? -INFINITY : (score + tie->first + step_) / 2;
    best = {1 / (1 + std::exp(-cut)), std::max(cost, 0.0)};
  }
  return best;
}

}  // namespace gpserve
