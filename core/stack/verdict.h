#pragma once

#include <optional>

#include "core/predict/repeat_memory.h"
#include "core/prepare/preparation.h"
#include "core/recipe/recipe.h"
#include "core/stack/weighing.h"

namespace gpserve {

// What held-out rows of one kind say of the model that is served.
struct Verdict {
  // `chance` has the scores of a model that knows all but the predictors, which the baseline may
  // be.
  static Verdict Of(const ScoredRows& rows, const Vector& scores, const Vector& baseline,
                    const Vector& chance, const StackRecipe& recipe);

  void Tell(bool has_predictors, FitSummary& summary) const;

  double loss = 0;
  double baseline_loss = 0;
  bool beats_chance = false;
  bool baseline_alone = false;
  std::optional<double> known_group_loss = {};
  std::optional<double> like_training_loss = {};
};

// The kind of row by which a fit is judged.
RowKind ExpectedKind(const Structure& structure);

// Remembers the training rows if repeats of them are predicted better so, and adds what that gains
// to the held-out `scores` of the first rows. A score times the row's cell is a probability;
// without cells, nothing is remembered.
RepeatMemory RememberRepeats(const Prepared& prepared, const Vector& cells,
                             const WeighingRecipe& recipe, Vector& scores);

}  // namespace gpserve
