#include "core/prepare/failures.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "absl/strings/str_format.h"

namespace gpserve {
namespace {

// In widths of the range of the other targets.
constexpr double kFar = 10;
constexpr double kAbsurd = 1e4;
constexpr Index kMostNeighbours = 2000;

// Such as 1e6, -500 or 9999.
bool IsRound(double y) {
  const auto has_one_digit = [](double size) {
    const double digits = size / std::pow(10, std::floor(std::log10(size)));
    return size >= 100 && std::abs(digits - std::round(digits)) < 1e-12;
  };
  return has_one_digit(std::abs(y)) || has_one_digit(std::abs(y) + 1);
}

// The squared distance from a row to the nearest other among some.
float Nearest(const TrainingSet& set, Index row, const std::vector<Index>& among) {
  float nearest = INFINITY;
  for (const Index other : among | std::views::take(kMostNeighbours)) {
    const float distance = (set.x.row(row) - set.x.row(other)).squaredNorm();
    if (other != row && distance < nearest) nearest = distance;
  }
  return nearest;
}

}  // namespace

void TameFailures(Prepared& prepared) {
  TrainingSet& set = prepared.set;
  const Sample sample(set.WeightedTargets());
  if (sample.values().size() < 5) return;
  const auto [low, high] = sample.MainRange(kFar);
  std::vector<Index> kept;
  std::vector<Index> failed;
  for (Index i = 0; i < set.rows(); ++i) {
    const double y = set.targets[i];
    const double gap = std::abs(y - std::clamp(y, low, high));
    // Any other far value may be a real peak, or a regime that the predictors explain.
    const bool is_marker = gap > 0 && (IsRound(y) || gap > kAbsurd * std::max(high - low, 1.0));
    (is_marker ? failed : kept).push_back(i);
  }
  const auto is_far = [&, low = low, high = high](const WeightedValue& y) {
    return y.value < low || y.value > high;
  };
  if (failed.empty() || std::ranges::count_if(sample.values(), is_far) > 3) return;

  // Amid sound trials, a failure is an accident. Among its like or on its own, it marks a region to
  // avoid.
  std::vector<float> spacings;
  for (const Index row : kept | std::views::take(101)) spacings.push_back(Nearest(set, row, kept));
  const float widest = std::ranges::max(spacings);
  std::vector<Index> avoided;
  for (const Index row : failed) {
    const float to_sound = Nearest(set, row, kept);
    if (set.counts[row] > 1 || to_sound > 2 * widest || Nearest(set, row, failed) < to_sound)
      avoided.push_back(row);
  }
  prepared.summary.warnings.push_back(
      absl::StrFormat("targets far outside %.4g to %.4g are taken as failures: %d left out, and %d "
                      "moved to that range to mark a region "
                      "that fails; the task density would keep them",
                      low, high, failed.size() - avoided.size(), avoided.size()));
  set.targets(avoided) = set.targets(avoided).cwiseMax(low).cwiseMin(high).eval();
  kept.insert(kept.end(), avoided.begin(), avoided.end());
  std::ranges::sort(kept);
  set = set.WithRows(kept);
}

}  // namespace gpserve
