#include "core/stack/validation.h"

#include <algorithm>

#include "absl/status/status.h"
#include "core/api/failure.h"
#include "core/prepare/screening.h"
#include "core/train/warm_start.h"

namespace gpserve {

FoldPlan PlanFolds(const TrainingSet& set, RowKind kind, FitContext context) {
  constexpr int kGroupFolds = 5;
  const ValidationRecipe& recipe = context.recipe.validation;
  if (kind == RowKind::kLikeTraining) {
    // The rows that are never scored are in every fit, so a larger table needs fewer fits.
    const auto folds =
        static_cast<int>(((recipe.folds * recipe.scored_rows) + set.rows() - 1) / set.rows());
    return FoldPlan::Of(set, kind, folds, recipe.scored_rows, context.random);
  }
  if (kind == RowKind::kLater) {
    FoldPlan plan =
        FoldPlan::Of(set, kind, recipe.forward_folds, recipe.rows_scored_apart, context.random);
    plan.most_learned = recipe.forward_rows;
    return plan;
  }
  FoldPlan plan = FoldPlan::Of(set, kind, kGroupFolds, recipe.rows_scored_apart, context.random);
  plan.folds = recipe.group_folds;
  return plan;
}

std::optional<HeldOut> CrossValidate(const Prepared& prepared, const FoldPlan& plan,
                                     FitAndScore fit_and_score, FitContext context) {
  const WarmStart::Suspension suspension(context.warm_start);
  const Job::Stage validating(context.job, "validating", 0.6);
  HeldOut held_out{{prepared.set.weights.head(plan.scored_rows),
                    prepared.set.counts.head(plan.scored_rows), plan.clusters},
                   {}};
  Vector covered = Vector::Zero(plan.scored_rows);
  for (int fold = 0; fold < plan.folds; ++fold) {
    const std::vector<Piece> pieces = plan.Test(fold);
    if (pieces.empty()) continue;
    const Job::Stage stage(context.job, "validating", 1.0 / (plan.folds - fold));
    std::vector<Vector> scores;
    try {
      if (context.job.CanAfford(0) && plan.Train(fold).size() >= 2) {
        const auto [train, test] = prepared.Split(plan, fold, context.job);
        if (train.targets.minCoeff() < train.targets.maxCoeff())
          scores = fit_and_score(train, test, InputBlock::Of(test, train.x));
      }
    } catch (const Failure& failure) {
      if (!absl::IsFailedPrecondition(failure.status())) throw;
    }
    held_out.complete = held_out.complete && !scores.empty();
    if (scores.empty()) continue;
    held_out.scores.resize(scores.size(), Vector::Zero(plan.scored_rows));
    for (Index i = 0; const Piece& piece : pieces) {
      covered[piece.row] += piece.share;
      for (size_t k = 0; k < scores.size(); ++k)
        held_out.scores[k][piece.row] += piece.share * scores[k][i];
      ++i;
    }
  }
  if (held_out.scores.empty()) return std::nullopt;
  held_out.rows.weights.array() *= covered.array();
  for (Vector& scores : held_out.scores) scores.array() /= covered.array().max(1e-9);
  return held_out;
}

std::vector<Index> ScreenedFeatures(const TrainingSet& set, Index classes) {
  std::vector<size_t> columns;
  for (const Index j : ScreenWithPairs(set, classes))
    columns.push_back(set.column_of_feature[static_cast<size_t>(j)]);
  for (Index j = 0; const size_t column : set.column_of_feature) {
    if (set.fine_lengths[j++] > 0) columns.push_back(column);
  }
  std::vector<Index> features;
  for (Index j = 0; j < set.dimensions(); ++j) {
    if (std::ranges::count(columns, set.column_of_feature[static_cast<size_t>(j)]) > 0)
      features.push_back(j);
  }
  return features;
}

}  // namespace gpserve
