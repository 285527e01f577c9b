#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "core/stack/learner.h"
#include "core/stack/validation.h"
#include "core/stack/verdict.h"

// Refits some learners in folds that stand for new groups or for later rows. The safest comes
// first.
namespace gpserve {

struct Trial {
  Vector weights;  // which are all 0 if the baseline is to answer
  Verdict verdict;
  double widening = 1;
};

// The scores are those of each learner, then of the baseline, and then of the first without
// predictors.
Trial WeighOnNewGroups(const HeldOut& held_out, const StackRecipe& recipe);

// The scores are those of each learner at each of the recipe's widenings, and then of the baseline.
// All but the first `trusted` are GPs of the time itself, which carry on whatever was peculiar to
// the last times. They have no share unless one of them alone beats the others' mixture.
Trial WeighOnLaterRows(const HeldOut& held_out, size_t trusted, const StackRecipe& recipe);

template <typename Model>
std::optional<Trial> TryOnNewGroups(const Prepared& prepared,
                                    std::span<const Learner<Model>* const> learners,
                                    const Learner<Model>& baseline, FitContext context) {
  const auto refit = [&](const TrainingSet& train, const TrainingSet& test,
                         const InputBlock& block) {
    std::vector<Vector> scores;
    for (const Learner<Model>* learner : learners)
      scores.push_back(learner->Fit(train, context).Scores(test, block));
    scores.push_back(baseline.Fit(train, context).Scores(test, block));
    // The baseline takes the rows of a group for independent, so anything that does not would beat
    // it.
    scores.push_back(learners.front()
                         ->Fit(train.WithFeatures({}), context)
                         .Scores(test, block.WithFeatures({})));
    return scores;
  };
  const auto held_out =
      CrossValidate(prepared, PlanFolds(prepared.set, RowKind::kNewGroup, context), refit, context);
  return held_out ? std::optional(WeighOnNewGroups(*held_out, context.recipe.stack)) : std::nullopt;
}

template <typename Model>
std::optional<Trial> TryOnLaterRows(const Prepared& prepared,
                                    std::span<const Learner<Model>* const> learners,
                                    const Learner<Model>& baseline, FitContext context) {
  const auto refit = [&](TrainingSet train, const TrainingSet& test, InputBlock block) {
    train.structure.in_time_order = true;  // since it is asked only about later rows
    for (RowContext& row : block.row_contexts) row.kind = RowKind::kLater;
    std::vector<Vector> scores;
    for (const Learner<Model>* learner : learners) {
      const Candidate<Model> fitted = learner->Fit(train, context);
      if constexpr (requires { &Model::ScoresIfWidened; }) {
        const Matrix own = fitted.model.ScoresIfWidened(
            fitted.features.empty() ? block : block.WithFeatures(fitted.features), test.targets,
            context.recipe.stack.widenings);
        for (const auto column : own.colwise()) scores.emplace_back(column);
      } else {
        scores.push_back(fitted.Scores(test, block));
      }
    }
    scores.push_back(baseline.Fit(train, context).Scores(test, block));
    return scores;
  };
  const auto held_out =
      CrossValidate(prepared, PlanFolds(prepared.set, RowKind::kLater, context), refit, context);
  const auto trusted = static_cast<size_t>(std::ranges::count_if(learners, [](const auto* each) {
    return each->timeless() || each->engine() == Engine::kStructural;
  }));
  return held_out ? std::optional(WeighOnLaterRows(*held_out, trusted, context.recipe.stack))
                  : std::nullopt;
}

}  // namespace gpserve
