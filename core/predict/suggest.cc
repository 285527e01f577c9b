#include "core/predict/suggest.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/data/nearest_name.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

bool IsSearch(Goal goal) { return goal == Goal::kMaximize || goal == Goal::kMinimize; }

absl::Status NoPredictors() {
  return absl::FailedPreconditionError(
      "this model uses no predictors, so all candidates are alike to it; fit it again on rows "
      "whose predictors differ");
}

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

absl::StatusOr<Index> FindLabel(const Categories& classes, const std::string& label) {
  const std::vector<std::string>& labels = classes.labels();
  if (label.empty()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a classifier maximises or minimises the probability of a class; give its "
                        "label, such as %s",
                        Quoted(labels.back())));
  }
  const double code = classes.Codes({.name = {}, .numbers = {}, .text = {label}}).front();
  if (code >= 0) return static_cast<Index>(code);
  return absl::InvalidArgumentError(
      absl::StrFormat("the model has no class %s%s", Quoted(label),
                      DidYouMean(label, {labels.begin(), labels.end()})));
}

absl::StatusOr<SuggestAnswer> Answer(const Objective& objective, const InputSpace& inputs,
                                     const Table& candidates, const SuggestQuery& asked) {
  return Guarded([&]() -> absl::StatusOr<SuggestAnswer> {
    GPSERVE_ASSIGN_OR_RETURN(const SuggestQuery query, Resolve(asked, candidates.rows()));
    GPSERVE_ASSIGN_OR_RETURN(const FloatMatrix x, inputs.Encode(candidates, 0));
    return SuggestAnswer{Acquire(objective, x, query), query.goal, query.rule};
  });
}

}  // namespace

absl::StatusOr<SuggestAnswer> SuggestFrom(const ClassifierModel& model, const Table& candidates,
                                          const SuggestQuery& query) {
  if (model.classifier().members().empty()) return NoPredictors();
  GPSERVE_ASSIGN_OR_RETURN(const Index label,
                           IsSearch(query.goal) ? FindLabel(model.labels(), query.label) : 0);
  return Answer(*Objective::Of(model.classifier(), label), model.inputs(), candidates, query);
}

absl::StatusOr<SuggestAnswer> SuggestFrom(const DensityModel& model, const Table& candidates,
                                          const SuggestQuery& query) {
  const DensityModel::Parts& parts = model.parts();
  const auto* regression = dynamic_cast<const Regression*>(parts.estimator.get());
  if (regression == nullptr) {
    return absl::FailedPreconditionError(
        "Suggest needs a classifier or a regression; fit the model with the task regress");
  }
  if (parts.inputs.dimensions() == 0) return NoPredictors();
  if (!query.label.empty()) {
    return absl::InvalidArgumentError("label is only for a classifier; leave it out");
  }
  return Answer(*Objective::Of(*regression, parts.shape), parts.inputs, candidates, query);
}

}  // namespace gpserve
