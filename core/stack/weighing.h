#pragma once

#include <span>

#include "core/data/training_set.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// The rows on which members are compared. Each member gives a log score to each of the first few.
struct ScoredRows {
  static ScoredRows Of(const TrainingSet& set) { return {set.weights, set.counts, set.clusters}; }

  double Mean(const Vector& values) const {
    return weights.head(values.size()).dot(values) / weights.head(values.size()).sum();
  }
  // Kish's effective number of observations, in the first rows.
  double Observations(Index rows) const;

  Vector weights;
  Vector counts;           // of the independent observations in each
  Clusters clusters = {};  // within which errors are not independent
};

// How much better some held-out scores are than others, on the first rows that both have.
struct Gain {
  Gain(const ScoredRows& rows, const Vector& scores, const Vector& rival);

  // Each parameter that was fitted to all the rows, held-out ones too, gains about one nat in all.
  bool Exceeds(double standard_errors, double parameters = 0) const {
    return mean - (parameters / observations) > standard_errors * error;
  }

  double mean = 0;
  double error = 0;  // by cluster
  double observations = 0;
};

struct Weighing {
  Vector weights;  // of the members
  Vector scores;   // of their mixture, less what fitting the weights has gained
};

// The mixture of some members' distributions that held-out rows favour. The simplest member comes
// first.
Weighing Weigh(const ScoredRows& rows, std::span<const Vector> scores,
               const WeighingRecipe& recipe);

}  // namespace gpserve
