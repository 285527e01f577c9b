#pragma once

#include "core/distribution/numeric_target.h"
#include "core/models/latent_gp/state.h"
#include "core/train/recipe.h"

namespace gpserve {

// The problem that the chains share, as yet without anchors, and a rough place to start.
struct LatentStart {
  LatentProblem problem;
  // A row of weight 3 is three rows of the problem, since each has its own u. These are the first
  // of each row's copies.
  std::vector<Index> first_copies;
  Hyperparameters hyper;
  Vector u;
};

// A quick logistic GP says which features matter. Its distribution
// function gives each row a u, so that mu starts out rising in u, and not in a tangle.
LatentStart StartLatent(const TrainingSet& set, const NumericTarget& target, FitContext context);

}  // namespace gpserve
