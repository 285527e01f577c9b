#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "core/api/options.h"

namespace gpserve {

// Refuses values that no fit could use.
absl::Status CheckValues(const FitOptions& options);

// What the choice of method depends on, beside the task.
struct ProblemSize {
  size_t rows = 0;
  size_t classes = 0;
  size_t features = 0;
};

// The chains of a classifier or a logistic GP visit every row and anchor thousands of times, and
// learn how each pair of hyperparameters goes together.
inline constexpr ProblemSize kLargestSampled{.rows = 20'000, .classes = 100, .features = 500};
inline constexpr size_t kMostSampledAnchors = 512;

// The transform of the predictors. It comes first, because what is left of them decides the rest.
Inputs ChooseInputs(const FitOptions& options, size_t rows);

// Fills in each automatic choice of method, or refuses by name a combination that makes no sense.
// The task must be set.
absl::StatusOr<FitOptions> ChooseMethod(FitOptions options, ProblemSize problem);

}  // namespace gpserve
