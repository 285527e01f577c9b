#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

// Checks the query, and fills in its automatic choices.
absl::StatusOr<SuggestQuery> Resolve(SuggestQuery query, size_t aims, size_t candidates) {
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
      {aims > 1 && (query.rule == Rule::kUcb || query.rule == Rule::kThompson),
       "several goals and requirements need the rule ei; leave rule out"},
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

void Describe(const std::vector<Pick>& picks, std::span<const Aim> aims, SuggestAnswer& answer) {
  for (const Pick& pick : picks) {
    answer.suggestions.push_back({pick.row + 1, pick.score});
    if (aims.back().required) answer.chances.push_back(pick.run.Chance(aims));
  }
  for (size_t k = 0; k < aims.size(); ++k) {
    // A target may have both a goal and a requirement.
    if (std::ranges::count(answer.targets, aims[k].target, &TargetExpectations::target) > 0)
      continue;
    std::vector<Expectation>& expectations =
        answer.targets.emplace_back(aims[k].target).expectations;
    for (const Pick& pick : picks) {
      const Prospect& own = pick.run.prospects[k];
      const auto at = [&](double z) { return aims[k].objective->Value(own.mean + (z * own.sd)); };
      expectations.push_back({at(0), (at(1) - at(-1)) / 2});
    }
  }
  answer.expectations = answer.targets.front().expectations;
  if (aims.front().target.empty()) answer.targets.clear();
}

}  // namespace

absl::Status NoPredictors() {
  return absl::FailedPreconditionError(
      "this model uses no predictors, so all candidates are alike to it; fit it again on rows "
      "whose predictors differ");
}

absl::StatusOr<SuggestAnswer> SuggestFrom(std::span<const Aim> aims, const Table& candidates,
                                          const SuggestQuery& asked) {
  GPSERVE_ASSIGN_OR_RETURN(const SuggestQuery query,
                           Resolve(asked, aims.size(), candidates.rows()));
  GPSERVE_ASSIGN_OR_RETURN(const Table pending, Table::Create(query.pending));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("pending runs", pending.rows(), limits::kPending));
  Acquisition acquisition(aims, query);
  if (pending.rows() > 0) GPSERVE_RETURN_IF_ERROR(acquisition.Await(pending));

  SuggestAnswer answer{{}, query.goal, query.rule};
  if (query.ranges.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const Acquisition::Choice choice,
                             acquisition.Choose(candidates, query.count));
    Describe(choice.picks, aims, answer);
  } else {
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<Pick> picks,
                             SearchRanges(acquisition, aims, query, answer.settings));
    Describe(picks, aims, answer);
  }
  return answer;
}

}  // namespace gpserve
