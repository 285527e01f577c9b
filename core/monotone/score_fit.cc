#include "core/monotone/score_fit.h"

#include <algorithm>
#include <utility>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/stack/verdict.h"
#include "core/trees/monotone_boosting.h"
#include "core/trees/tree_loss.h"

namespace gpserve {
namespace {

// With 0 for each feature that a score may not use. Times and groups are a structural model's.
TrainingSet ForScore(const TrainingSet& set, const Constraints& constraints) {
  TrainingSet seen = set.Hiding({Role::kTrend, Role::kGroupEffect});
  for (const Index j : constraints.bound) {
    if (constraints.directions[static_cast<size_t>(j)] == 0) seen.x.col(j).setZero();
  }
  return seen;
}

// If held-out rows gain by it.
void TrySecondLayer(const TrainingSet& set, std::vector<int> directions, Job& job,
                    FittedScore& fitted) {
  const Vector sds = ColumnVariances(fitted.indices).cwiseSqrt();
  if (!(sds.minCoeff() > 1e-6) || !job.CanAfford(0)) return;
  TrainingSet wide = set;
  for (Index k = 0; k < SecondLayer::kIndices; ++k) {
    wide = wide.WithOneMore(fitted.indices.col(k) / sds[k]);
    directions.push_back(1);
  }
  FittedScore second = FitSplines(wide, 0, SplineDesign::Of(wide, directions), job);
  if (!Gain(ScoredRows::Of(set), second.log_scores, fitted.log_scores).Exceeds(0)) return;
  fitted.score.second = {fitted.index_weights * sds.cwiseInverse().asDiagonal(),
                         std::move(second.score.basis), std::move(second.score.weights)};
  fitted.held_out = std::move(second.held_out);
  fitted.shared = std::move(second.shared);
}

void BlendWithTrees(const TrainingSet& set, Index classes, std::span<const int> directions,
                    FitContext context, FittedScore& fitted) {
  constexpr int kShares = 10;
  BoostingRecipe recipe =
      ChooseRecipe(TableShape::Of(set, classes), context.options()).trees.boosting;
  if (recipe.members == 0) return;
  recipe.held_out = ExpectedKind(set.structure);
  const Job::Stage stage(context.job, "growing trees", 0.25);
  Random random(context.options().seed, /*stream=*/3);
  const Vector targets = classes == 0 ? Vector(set.targets - fitted.shared) : set.targets;
  const Boosted trees =
      BoostMonotone(set, targets, classes, directions, recipe, random, context.job);
  if (!trees.forest) return;

  const TreeLoss loss(targets, set.weights, classes);
  const auto blend = [&](double share) {
    return Vector(((1 - share) * fitted.held_out) + (share * trees.held_out));
  };
  Index best = 0;
  Vector::NullaryExpr(kShares + 1, [&](Index k) {
    return loss.Total(0, FloatMatrix(blend(static_cast<double>(k) / kShares).cast<float>()));
  }).minCoeff(&best);
  if (best == 0) return;
  const double share = fitted.score.share_of_trees = static_cast<double>(best) / kShares;
  fitted.score.forest = trees.forest;
  fitted.held_out = blend(share);
  fitted.relevance = ((1 - share) * fitted.relevance) + (2 * share * trees.gains.cwiseMax(1e-6));
}

// The normal scores of the ranks. The rows are in random order, which breaks the ties.
Vector NormalScoresOf(const Vector& values) {
  Vector scores(values.size());
  for (double rank = 0.5; const Index i : OrderOf(values))
    scores[i] = NormalQuantile(rank++ / static_cast<double>(values.size()));
  return scores;
}

}  // namespace

void FittedScore::AddTo(const std::vector<Index>& free, Report& report) const {
  Vector all = relevance;
  if (report.relevance.size() == std::ssize(free)) all(free) += report.relevance;
  report.relevance = std::move(all);
  if (!score.forest) return;
  report.hyperparameters["monotone.trees"] = static_cast<double>(score.forest->trees());
  report.hyperparameters["monotone.trees.weight"] = score.share_of_trees;
}

FittedScore FitScore(const TrainingSet& set, Index classes, const Constraints& constraints,
                     bool boosted, FitContext context) {
  const TrainingSet seen = ForScore(set, constraints);
  const std::vector<int>& directions = constraints.directions;
  FittedScore fitted = FitSplines(seen, classes, SplineDesign::Of(seen, directions), context.job);
  // Labels say too little to gain by it.
  if (classes == 0) TrySecondLayer(seen, directions, context.job, fitted);
  if (boosted) BlendWithTrees(seen, classes, directions, context, fitted);
  return fitted;
}

FittedScore FitOneLayer(const TrainingSet& set, const Constraints& constraints, Job& job) {
  const TrainingSet seen = ForScore(set, constraints);
  return FitSplines(seen, 0, SplineDesign::Of(seen, constraints.directions), job);
}

void WarnOfContradictions(const Constraints& constraints, Job& job, Prepared& prepared) {
  constexpr double kPlainErrors = 3;
  constexpr double kPlainGain = 0.002;
  TrainingSet set = ForScore(prepared.set.FirstRows(kSurveyedRows), constraints);
  const Index classes = std::min<Index>(prepared.classes(), 2);
  set.targets =
      classes == 0
          ? NormalScoresOf(set.targets)
          : Vector((set.targets.array() == static_cast<double>(constraints.label)).cast<double>());
  // Each fit has the same basis, so only the signs can make a difference.
  const SplineDesign design =
      SplineDesign::Of(set, constraints.directions, /*with_products=*/false);
  const Vector constrained = FitSplines(set, classes, design, job).log_scores;
  for (const Index j : constraints.bound) {
    const int direction = constraints.directions[static_cast<size_t>(j)];
    if (direction == 0 || !job.CanAfford(0)) continue;
    const Gain gain(ScoredRows::Of(set),
                    FitSplines(set, classes, design.Releasing(j), job).log_scores, constrained);
    if (gain.Exceeds(kPlainErrors) && gain.mean > kPlainGain)
      prepared.summary.warnings.push_back("held-out rows contradict that the effect of " +
                                          Quoted(prepared.NameOfFeature(j)) + " only goes " +
                                          (direction > 0 ? "up" : "down") +
                                          "; the model keeps to that, and predicts worse for it");
  }
}

}  // namespace gpserve
