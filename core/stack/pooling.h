#pragma once

#include <optional>

#include "core/recipe/recipe.h"
#include "core/train/tree_training.h"
#include "core/trees/pool.h"

namespace gpserve {

struct FittedPool {
  Pool pool;
  Marginals held_out;
  double tree_share = 0;  // of the two weights
  double gain = 0;        // over the GP alone, in nats for each row
};

// Weighs a GP's last fit against trees, by what each says of rows that it has not seen. The trees'
// scores of the GP's rows are in its units. Returns nothing if they add too little.
std::optional<FittedPool> FitPool(const TrainingSet& set, const Approximation& gp,
                                  const Matrix& tree_scores, const TreesRecipe& recipe);

// Takes scores of all the rows to the units of the GP, at its own rows.
using ToLatents = absl::FunctionRef<Matrix(const Matrix&)>;

// Adds a projected GP to the trees, if it gains on them and `gp` together.
void TryProjection(const TrainingSet& set, const Approximation& gp, ToLatents to_latents,
                   FitContext context, FittedBlend& blend);

// That of a GP in its pool if there is one, or else alone.
Trainer::Standing StandingOf(const TrainingSet& set, const Approximation& gp,
                             const std::optional<FittedPool>& pooled, const TreesRecipe& recipe);

}  // namespace gpserve
