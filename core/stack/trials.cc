#include "core/stack/trials.h"

#include <algorithm>

#include "core/stack/weighing.h"

namespace gpserve {

Trial WeighOnNewGroups(const HeldOut& held_out, const StackRecipe& recipe) {
  const auto& [rows, scores, complete] = held_out;
  const size_t learners = scores.size() - 2;
  const Vector& baseline = scores[learners];
  Weighing weighing = Weigh(rows, std::span(scores).first(learners), recipe.new_groups);
  if (recipe.baseline_may_take_new_groups && Gain(rows, baseline, weighing.scores).Exceeds(0))
    weighing = {Vector::Zero(weighing.weights.size()), baseline};
  return {std::move(weighing.weights),
          Verdict::Of(rows, weighing.scores, baseline, scores.back(), recipe)};
}

// The baseline never takes over, since folds cannot see a new level in the latest rows.
Trial WeighOnLaterRows(const HeldOut& held_out, size_t trusted, const StackRecipe& recipe) {
  const auto& [rows, scores, complete] = held_out;
  const auto weigh = [&](size_t widening) {
    std::vector<Vector> own;
    for (size_t k = widening; k + 1 < scores.size(); k += recipe.widenings.size())
      own.push_back(scores[k]);
    Weighing safe = Weigh(rows, std::span(own).first(trusted), recipe.later);
    const auto is_better = [&](const Vector& each) {
      return Gain(rows, each, safe.scores).Exceeds(0);
    };
    if (std::ranges::any_of(std::span(own).subspan(trusted), is_better))
      return Weigh(rows, own, recipe.later);
    safe.weights.conservativeResizeLike(Vector::Zero(std::ssize(own)));
    return safe;
  };
  // Members that disagree already make a wide mixture, so it is the mixture that is judged. Each
  // further widening must plainly gain on the one before.
  size_t widening = 0;
  Weighing best = weigh(widening);
  while (widening + 1 < recipe.widenings.size()) {
    Weighing wider = weigh(widening + 1);
    if (!Gain(rows, wider.scores, best.scores).Exceeds(1, /*parameters=*/1)) break;
    best = std::move(wider);
    ++widening;
  }
  // The served members have seen more rows than those of any fold, and get about its square root.
  if (widening > 0) {
    widening /= 2;
    best = weigh(widening);
  }
  return {std::move(best.weights),
          Verdict::Of(rows, best.scores, scores.back(), scores.back(), recipe),
          recipe.widenings[widening]};
}

}  // namespace gpserve
