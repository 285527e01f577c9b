#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "core/fit/options.h"

namespace gpserve {

// Refuses values that no fit could use.
absl::Status CheckValues(const FitOptions& options);

// What the choice of method depends on, beside the task.
struct ProblemSize {
  size_t rows = 0;
  size_t classes = 0;
  bool has_predictors = false;
};

// The transform of the predictors. It comes first, because what is left of them decides the rest.
Inputs ChooseInputs(const FitOptions& options, size_t rows);

// Fills in each automatic choice of method, or refuses by name a combination that makes no sense.
// The task must be set.
absl::StatusOr<FitOptions> ChooseMethod(FitOptions options, ProblemSize problem);

}  // namespace gpserve
