#include "core/train/guidance.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
namespace gpserve {

Boosted GrowTrees(const TrainingSet& set, const Vector& targets, Index classes,
                  FitContext context) {
  const BoostingRecipe& recipe = context.recipe.trees.boosting;
  if (recipe.members == 0) return {};
  const Job::Stage stage(context.job, "growing trees", 0.25);
  // A stream of their own leaves the GP as it would be without them.
  Random random(context.options().seed, /*stream=*/3);
  return Boost(set, targets, classes, recipe, random, context.job);
}

std::vector<Index> FewFeatures(const TrainingSet& set, const Boosted& trees, const Recipe& recipe) {
  if (!recipe.trees.screen || !trees.forest) return {};
  std::vector<Index> features(static_cast<size_t>(set.dimensions()));
  std::iota(features.begin(), features.end(), 0);
  std::ranges::stable_sort(features, std::greater(), [&](Index j) { return trees.gains[j]; });
  // What a useless feature gains by chance is about what the worst one loses.
  const double total = trees.gains.cwiseMax(0).sum();
  const double chance = -std::min(trees.gains.minCoeff(), 0.0);
  size_t kept = 0;
  for (double found = 0; kept < features.size() && found < recipe.trees.screened_gain * total &&
                         trees.gains[features[kept]] > chance;)
    found += trees.gains[features[kept++]];
  features.resize(2 * kept > features.size() ? 0 : kept);
  std::ranges::sort(features);
  return features;
}

void Heeded::Widen(Report& report) const {
  if (!narrow_) return;
  const Vector own = std::exchange(report.relevance, Vector::Zero(whole_.dimensions()));
  report.relevance(features_) = own;
  report.hyperparameters["features_heeded"] = static_cast<double>(features_.size());
}

void ReportTrees(const Boosted& trees, double share, const Recipe& recipe, Report& report) {
  const Vector gains = trees.gains.cwiseMax(0);
  if (gains.sum() > 0)
    report.relevance = ((1 - share) * report.relevance) +
                       (share * std::max(report.relevance.sum(), 1e-3) / gains.sum() * gains);
  report.hyperparameters["trees"] = static_cast<double>(trees.forest->trees());
  report.hyperparameters["trees.weight"] = share;
  const BoostingRecipe& boosting = recipe.trees.boosting;
  report.recipe["trees"] = absl::StrFormat("boost trees of depth %d on %d rows in %d folds",
                                           boosting.depth, boosting.rows, boosting.members);
}

}  // namespace gpserve
