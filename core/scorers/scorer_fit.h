#pragma once

#include <memory>
#include <string_view>

#include "core/data/fold_plan.h"
#include "core/math/job.h"
#include "core/scorers/scorer.h"

namespace gpserve {

// What a scorer learns. The targets are as for Boost.
struct ScoringProblem {
  const TrainingSet& set;
  const Vector& targets;
  Index classes = 0;
  Vector relevance;  // of each feature, as far as it is known
  Random& random;
  Job& job;

  Index outputs() const { return classes > 2 ? classes : 1; }
};

struct FittedScorer {
  std::string_view name;
  std::shared_ptr<const Scorer> scorer;
  Matrix held_out;  // for each row of the set, by a fit that has not seen its target
};

// Fills in the rows from `first` on, which the scorer has not learned from.
inline void ScoreTheRest(const Scorer& scorer, Index first, const ScoringProblem& problem,
                         Matrix& held_out) {
  ForBlocks(problem.job, problem.set.rows() - first, 1024, [&](Index start, Index count) {
    held_out.middleRows(first + start, count) =
        scorer.At(problem.set.x.middleRows(first + start, count));
  });
}

struct ProjectionRecipe {
  int folds = 0;  // without any, there is no such GP
  int turns = 0;
  Index learning_rows = 0;  // from which each fold learns its projection
  Index rows = 0;
  Index most_exact_rows = 0;
  Index anchors = 0;
  Index directions = 0;
};

struct NetworkRecipe {
  int members = 0;  // without any, there is no network
  Index rows = 0;
  Index batch = 0;
  Index steps = 0;
};

// A GP of a learned linear projection of the features.
FittedScorer FitProjectedGp(const ScoringProblem& problem, const ProjectionRecipe& recipe);
// The mean of a few small neural networks, each of which has not seen one fold.
FittedScorer FitNetworks(const ScoringProblem& problem, const NetworkRecipe& recipe);

}  // namespace gpserve
