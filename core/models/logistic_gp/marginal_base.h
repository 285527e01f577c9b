#pragma once

#include "core/api/options.h"
#include "core/distribution/numeric_target.h"
#include "core/models/logistic_gp/base_density.h"

namespace gpserve {

// The range of the direct form, standardised: the stated bounds, or else that of the data widened
// by half on each side.
Interval DirectRange(const NumericTarget& target);

// The base that ignores the predictors. The options' base must be Student, normal or uniform.
BaseDensity FitMarginalBase(const NumericTarget& target, const FitOptions& options);

}  // namespace gpserve
