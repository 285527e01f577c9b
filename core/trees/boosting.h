#pragma once

#include <memory>

#include "core/data/training_set.h"
#include "core/math/job.h"
#include "core/trees/forest.h"

namespace gpserve {

struct BoostingRecipe {
  int members = 0;
  Index rows = 0;  // the first, which it learns from
  Index bins = 0;
  Index depth = 0;
  Index most_rounds = 0;
  double least_gain = 0;  // of a round, in TreeLoss's unit
  double rate = 0;
  double cautious_rounds = INFINITY;  // after which the rate rises
  double boldest_rate = 0.4;
  double ridge = 0;  // as in CutSearch
  double jitter = 0;
  double sampled_rows = 0;                    // for each tree
  double sampled_axes = 0;                    // the root of their number, times this
  Index sampled_cuts = INT32_MAX;             // that those share, unless they are many
  RowKind held_out = RowKind::kLikeTraining;  // what its folds stand for
};

// Gradient-boosted trees. They have a member for each fold, which has not seen that fold, and a new
// row gets the members' mean.
struct Boosted {
  std::shared_ptr<const Forest> forest;  // null if trees are no better than a constant
  Matrix held_out;  // for each row of the set, the outputs of members that have not seen it
  Vector gains;     // for each feature, the nats for each row that its cuts gain on held-out rows
};

// With no classes, the output is the centre of a target of about unit spread. With two, it is the
// log odds, and with more there is a logit for each. The members grow in step, and stop together
// when their held-out loss does.
Boosted Boost(const TrainingSet& set, const Vector& targets, Index classes,
              const BoostingRecipe& recipe, Random& random, Job& job);

}  // namespace gpserve
