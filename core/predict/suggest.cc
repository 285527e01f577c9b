#include "core/predict/suggest.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

// Checks the query, and fills in its automatic choices.
absl::StatusOr<SuggestQuery> Resolve(SuggestQuery query, size_t candidates) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("candidates", candidates, limits::kCandidates));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("suggestions", query.count, limits::kSuggestions));
  if (query.goal == Goal::kAuto) query.goal = Goal::kLearn;
  if (IsSearch(query.goal) && query.rule == Rule::kAuto) query.rule = Rule::kEi;
  if (!IsSearch(query.goal) && (query.rule != Rule::kAuto || !query.label.empty())) {
    return absl::InvalidArgumentError(
        "rule and label are only for the goals maximize and minimize, not for the goal learn");
  }
  if (candidates == 0) {
    return absl::InvalidArgumentError("there are no candidates; give the rows to choose from");
  }
  query.count = std::max<size_t>(query.count, 1);
  if (query.count > candidates) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "count is %d but there are only %d candidates; a batch holds each at most once",
        query.count, candidates));
  }
  return query;
}

}  // namespace

absl::Status NoPredictors() {
  return absl::FailedPreconditionError(
      "this model uses no predictors, so all candidates are alike to it; fit it again on rows "
      "whose predictors differ");
}

absl::StatusOr<SuggestAnswer> SuggestFrom(const Objective& objective, const InputSpace& inputs,
                                          const Table& candidates, const SuggestQuery& asked) {
  return Guarded([&]() -> absl::StatusOr<SuggestAnswer> {
    GPSERVE_ASSIGN_OR_RETURN(const SuggestQuery query, Resolve(asked, candidates.rows()));
    GPSERVE_ASSIGN_OR_RETURN(const FloatMatrix x, inputs.Encode(candidates, 0));
    return SuggestAnswer{Acquire(objective, x, query), query.goal, query.rule};
  });
}

}  // namespace gpserve
