#pragma once

#include <span>
#include <vector>

#include "core/predict/merit.h"
#include "core/predict/tried_runs.h"

namespace gpserve {

struct Pick {
  size_t row = 0;  // from 0
  double score = 0;
  Assessment run;
};

// Chooses experiments by a query's goal and rule, whose automatic choices must be filled in. The
// aims are taken to be independent.
class Acquisition {
 public:
  // It borrows both.
  Acquisition(std::span<const Aim> aims, const SuggestQuery& query);

  // From now on, these rows count as runs whose results are yet to come.
  absl::Status Await(const Table& pending);

  struct Choice {
    std::vector<Pick> picks;
    size_t best_mean = 0;  // the row, from 0, at which the first aim expects most
  };
  // There must be at least `count` candidates.
  absl::StatusOr<Choice> Choose(const Table& candidates, size_t count) const;

 private:
  using Encoded = std::vector<FloatMatrix>;  // for each aim

  absl::StatusOr<Encoded> Encode(const Table& rows, uint64_t first_row) const;
  std::vector<Assessment> Assess(const Encoded& x, Variance variance) const;
  // The rows that are worth considering together.
  absl::StatusOr<std::vector<size_t>> Shortlist(const Table& candidates, size_t count) const;

  std::span<const Aim> aims_;
  const SuggestQuery& query_;
  Encoded pending_;
  std::vector<TriedRuns> tried_;  // for each aim, or none if runs may be repeated
  Merit merit_;
};

// Finds the query's number of settings within its ranges, each in the knowledge of those before it.
absl::StatusOr<std::vector<Pick>> SearchRanges(Acquisition& acquisition, std::span<const Aim> aims,
                                               const SuggestQuery& query,
                                               std::vector<Column>& settings);

// Model::Suggest, for some aims. Those with a goal come first.
absl::StatusOr<SuggestAnswer> SuggestFrom(std::span<const Aim> aims, const Table& candidates,
                                          const SuggestQuery& asked);

}  // namespace gpserve
