#pragma once

#include "core/fit/numeric_target.h"
#include "core/fit/options.h"
#include "core/model/base_density.h"

namespace gpserve {

// The range of the direct form, standardised: the stated bounds, or else that of the data widened
// by half on each side.
Interval DirectRange(const NumericTarget& target);

// The base that ignores the predictors. The options' base must be Student, normal or uniform.
BaseDensity FitMarginalBase(const NumericTarget& target, const FitOptions& options);

}  // namespace gpserve
