#include "core/stack/verdict.h"

#include <algorithm>
#include <string>

namespace gpserve {

Verdict Verdict::Of(const ScoredRows& rows, const Vector& scores, const Vector& baseline,
                    const Vector& chance, const StackRecipe& recipe) {
  const Gain over_baseline(rows, scores, baseline);
  const Gain over_chance(rows, scores, chance);
  const double baseline_loss = -rows.Mean(baseline.head(std::min(scores.size(), baseline.size())));
  return {baseline_loss - over_baseline.mean, baseline_loss,
          over_chance.Exceeds(recipe.errors_beyond_chance) &&
              std::min(over_chance.mean, over_baseline.mean) >= recipe.gain_beyond_chance};
}

void Verdict::Tell(bool has_predictors, FitSummary& summary) const {
  summary.held_out_loss = loss;
  summary.baseline_loss = baseline_loss;
  summary.known_group_loss = known_group_loss;
  summary.like_training_loss = like_training_loss;
  if (beats_chance || !has_predictors) return;
  summary.warnings.push_back(std::string(known_group_loss     ? "on new groups"
                                         : like_training_loss ? "on later rows"
                                                              : "on held-out rows") +
                             " the model is no better than a baseline that ignores the predictors, "
                             "beyond what chance would give" +
                             (baseline_alone ? ", so it gives the baseline's answers" : ""));
}

RowKind ExpectedKind(const Structure& structure) {
  if (structure.expects_later) return RowKind::kLater;
  return structure.expects_new_groups() ? RowKind::kNewGroup : RowKind::kLikeTraining;
}

RepeatMemory RememberRepeats(const Prepared& prepared, const Vector& cells,
                             const WeighingRecipe& recipe, Vector& scores) {
  const TrainingSet& set = prepared.set;
  // Weights would have to say how much each remembered target counts.
  if (cells.size() == 0 || set.dimensions() == 0 || !prepared.summary.options.weight.empty())
    return {};
  const auto has_key = [&](const Piece& origin) { return origin.row < prepared.keys.size(); };
  const Index n = std::ranges::find_if_not(prepared.origins, has_key) - prepared.origins.begin();
  RepeatMemory::Rows rows{Vector(n), set.targets.head(n), Vector(n)};
  for (Index i = 0; i < n; ++i) {
    const Piece& origin = prepared.origins[static_cast<size_t>(i)];
    rows.keys[i] = prepared.keys[origin.row];
    rows.observations[i] =
        origin.share * prepared.rows.observations[static_cast<size_t>(origin.row)];
  }
  const Index scored = std::min(n, scores.size());
  const double least_nats =
      std::max(2 * recipe.nats_to_keep, recipe.gain_to_keep * rows.observations.head(scored).sum());
  Vector gains;
  RepeatMemory memory = RepeatMemory::Fit(
      rows, scores.head(scored).array().exp() * cells.head(scored).array(), least_nats, gains);
  // Real repeats will come again. Copies may not, so the loss stays that of rows that match none.
  for (Index i = 0; i < scored; ++i) {
    if (set.counts[i] > (1 - 1e-9) * rows.observations[i]) scores[i] += gains[i];
  }
  return memory;
}

}  // namespace gpserve
