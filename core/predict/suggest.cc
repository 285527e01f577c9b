#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

// Checks the query, and fills in its automatic choices.
absl::StatusOr<SuggestQuery> Resolve(SuggestQuery query, size_t candidates) {
  const bool ranged = !query.ranges.empty();
  GPSERVE_RETURN_IF_ERROR(CheckLimit("candidates", candidates, limits::kCandidates));
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("suggestions", query.count, ranged ? limits::kSettings : limits::kSuggestions));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("ranges", query.ranges.size(), limits::kSettings));
  if (query.goal == Goal::kAuto) query.goal = Goal::kLearn;
  if (IsSearch(query.goal) && query.rule == Rule::kAuto) query.rule = Rule::kEi;
  GPSERVE_RETURN_IF_ERROR(Enforce({
      {!IsSearch(query.goal) && (query.rule != Rule::kAuto || !query.label.empty()),
       "rule and label are only for the goals maximize and minimize, not for the goal learn"},
      {candidates == 0 && !ranged,
       "there are no candidates; give the rows to choose from, or ranges"},
      {candidates > 0 && ranged, "give candidates or ranges, not both"},
  }));
  query.count = std::max<size_t>(query.count, 1);
  if (query.count > candidates && !ranged) {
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
    GPSERVE_ASSIGN_OR_RETURN(const Table pending, Table::Create(query.pending));
    GPSERVE_RETURN_IF_ERROR(CheckLimit("pending runs", pending.rows(), limits::kPending));
    Acquisition acquisition(objective, query, inputs.sample());
    if (pending.rows() > 0) {
      GPSERVE_ASSIGN_OR_RETURN(const FloatMatrix started, inputs.Encode(pending, 0));
      acquisition.Await(started);
    }
    if (!query.ranges.empty()) return SearchRanges(acquisition, inputs, query);

    const Supervisor::Loan loan =
        Supervisor::Borrow(2.0 * sizeof(Prospect) * static_cast<double>(candidates.rows()));
    std::vector<Prospect> all;
    all.reserve(candidates.rows());
    const auto assess = [&](const InputBlock& block) {
      std::ranges::copy(acquisition.Assess(block.Means()), std::back_inserter(all));
    };
    GPSERVE_RETURN_IF_ERROR(inputs.ForEachBlock(candidates, candidates.rows(), 0, assess).status());
    const auto features_of = [&](const std::vector<Index>& rows) {
      return *inputs.Encode(candidates.WithRows({rows.begin(), rows.end()}), 0);
    };
    const auto [picks, prospects] = acquisition.Choose(std::move(all), features_of, query.count);
    SuggestAnswer answer{picks, query.goal, query.rule};
    for (const Suggestion& pick : picks)
      answer.expectations.push_back(acquisition.Expect(prospects[pick.row - 1]));
    return answer;
  });
}

}  // namespace gpserve
