#pragma once

#include "absl/status/statusor.h"
#include "core/predict/objective.h"

namespace gpserve {

inline bool IsSearch(Goal goal) { return goal == Goal::kMaximize || goal == Goal::kMinimize; }

// The error of a model to which all candidates are alike.
absl::Status NoPredictors();

// Model::Suggest, for any model that has an objective.
absl::StatusOr<SuggestAnswer> SuggestFrom(const Objective& objective, const InputSpace& inputs,
                                          const Table& candidates, const SuggestQuery& asked);

}  // namespace gpserve
