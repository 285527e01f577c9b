#pragma once

#include <vector>

#include "core/predict/objective.h"

namespace gpserve {

// Chooses experiments by a query's goal and rule, whose automatic choices must be filled in.
class Acquisition {
 public:
  // `runs` are those that the model has learned from, or a sample of them. It borrows the first
  // two.
  Acquisition(const Objective& objective, const SuggestQuery& query, Features runs);

  // From now on, these rows count as runs whose results are yet to come.
  void Await(Features pending);

  struct Picks {
    std::vector<Suggestion> suggestions;
    std::vector<Prospect> prospects;  // of every candidate
  };
  // There must be at least `count` candidates.
  Picks Choose(Features candidates, size_t count) const;
  // The same for candidates that have been assessed. `features_of` is asked about only a few.
  using FeaturesOf = absl::FunctionRef<FloatMatrix(const std::vector<Index>&)>;
  Picks Choose(std::vector<Prospect> all, FeaturesOf features_of, size_t count) const;

  std::vector<Prospect> Assess(Features x) const;

  double direction() const { return query_.goal == Goal::kMinimize ? -1 : 1; }
  Expectation Expect(const Prospect& prospect) const;

 private:
  bool IsTried(Features row) const;
  void Remember(Features rows);

  const Objective& objective_;
  const SuggestQuery& query_;
  FloatMatrix pending_;
  double best_ = -INFINITY;  // the highest level of a run, times the direction
  bool avoids_repeats_ = false;
  // The runs and the pending rows, by the sum of their features.
  std::vector<std::pair<float, Eigen::RowVectorXf>> tried_;
};

// Finds the query's number of settings within its ranges, each in the knowledge of those before it.
absl::StatusOr<SuggestAnswer> SearchRanges(Acquisition& acquisition, const InputSpace& inputs,
                                           const SuggestQuery& query);

}  // namespace gpserve
