#pragma once

#include "absl/status/statusor.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// Refuses values that no fit could use.
absl::Status CheckValues(const FitOptions& options);

// Whether the options leave the method to the fit, so that it may look for times and groups, and
// try other members than the GP. The task must be set. A plain table has no predictors.
bool LeavesMethodOpen(const FitOptions& options, bool plain);

// Fills in each automatic choice of method, or refuses by name a combination that makes no sense.
// The task must be set.
absl::StatusOr<FitOptions> ChooseMethod(FitOptions options, const TableShape& problem);

// The default method for a density on this base, without trees.
FitOptions UsualDensity(Base base);

}  // namespace gpserve
