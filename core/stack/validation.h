#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/predict/input_block.h"
#include "core/prepare/preparation.h"
#include "core/recipe/recipe.h"
#include "core/stack/weighing.h"

namespace gpserve {

// Fits some members to the first set, and returns each one's log scores of the second, whose rows
// the block has.
using FitAndScore = absl::FunctionRef<std::vector<Vector>(const TrainingSet&, const TrainingSet&,
                                                          const InputBlock&)>;

struct HeldOut {
  ScoredRows rows;  // one that no fold scored has no weight
  std::vector<Vector> scores;
  bool complete = true;  // whether every fold could be fitted, and in time
};

// The plan by which a fit is judged on one kind of row.
FoldPlan PlanFolds(const TrainingSet& set, RowKind kind, FitContext context);

// Fits each of the plan's folds afresh. Returns nothing if none could be.
std::optional<HeldOut> CrossValidate(const Prepared& prepared, const FoldPlan& plan,
                                     FitAndScore fit_and_score, FitContext context);

// All the features of each column in which screening finds something, in order.
std::vector<Index> ScreenedFeatures(const TrainingSet& set, Index classes);

}  // namespace gpserve
