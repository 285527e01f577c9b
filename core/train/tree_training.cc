#include "core/train/tree_training.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/prepare/screening.h"
#include "core/trees/tree_loss.h"
namespace gpserve {

Boosted GrowTrees(const TrainingSet& set, const Vector& targets, Index classes,
                  FitContext context) {
  BoostingRecipe recipe = context.recipe.trees.boosting;
  if (recipe.members == 0) return {};
  if (context.warm_start != nullptr && context.warm_start->is_fresh()) {
    const int haste = context.recipe.trees.haste_of_an_update;
    recipe.rate *= haste;
    recipe.least_gain *= haste;
    recipe.most_rounds /= haste;
  }
  const Job::Stage stage(context.job, "growing trees", 0.25);
  // A stream of their own leaves the GP as it would be without them.
  Random random(context.options().seed, /*stream=*/3);
  return Boost(set, targets, classes, recipe, random, context.job);
}

FittedBlend FittedBlend::Grow(const TrainingSet& set, Vector targets, Index classes,
                              FitContext context) {
  auto [forest, held_out, gains] = GrowTrees(set, targets, classes, context);
  return {std::move(targets), classes, {std::move(forest)}, std::move(held_out), std::move(gains)};
}

double FittedBlend::Unexplained(const TrainingSet& set) const {
  const Index n = std::min(set.rows(), kSurveyedRows);
  const TreeLoss loss(targets.head(n), set.weights.head(n), classes);
  return loss.Total(0, FloatMatrix(held_out.topRows(n).cast<float>())) /
         loss.Total(0, FloatMatrix(loss.Start().replicate(n, 1)));
}

std::vector<Index> FewFeatures(const TrainingSet& set, Index classes, const FittedBlend& trees,
                               const Recipe& recipe) {
  if (!recipe.trees.screen) return {};
  std::vector<Index> features = ScreenWithPairs(set, classes);
  if (!trees.served.empty()) {
    Vector gains = trees.gains;
    // What a useless feature gains by chance is about what the worst one loses.
    const double chance = -std::min(gains.minCoeff(), 0.0);
    double wanted = recipe.trees.screened_gain * gains.cwiseMax(0).sum();
    for (Index best = 0; wanted > 0 && gains.maxCoeff(&best) > chance;) {
      features.push_back(best);
      wanted -= std::exchange(gains[best], 0);
    }
  }
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
  if (2 * std::ssize(features) > set.dimensions()) features.clear();
  return features;
}

void NarrowedSet::Widen(Report& report) const {
  if (!narrow_) return;
  report.Widen(features_, whole_.dimensions());
  report.hyperparameters["features_heeded"] = static_cast<double>(features_.size());
}

void ReportTrees(const FittedBlend& trees, double share, const Recipe& recipe, Report& report) {
  const Vector gains = trees.gains.cwiseMax(0);
  if (gains.sum() > 0)
    report.relevance = ((1 - share) * report.relevance) +
                       (share * std::max(report.relevance.sum(), 1e-3) / gains.sum() * gains);
  report.hyperparameters["trees"] = static_cast<double>(trees.served.forest->trees());
  const double projected = share * trees.served.projected_share;
  report.hyperparameters["trees.weight"] = share - projected;
  if (projected > 0) report.hyperparameters["projection.weight"] = projected;
  const BoostingRecipe& boosting = recipe.trees.boosting;
  report.recipe["trees"] = absl::StrFormat("boost trees of depth %d on %d rows in %d folds",
                                           boosting.depth, boosting.rows, boosting.members);
}

}  // namespace gpserve
