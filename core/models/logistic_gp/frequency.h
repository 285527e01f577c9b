#pragma once

#include "core/likelihood/logistic_density.h"

namespace gpserve {

// The log frequency that suits the first rows best, if they all had one shape. The evidence has a
// second peak wherever there are narrow modes, which a climb from the prior's centre may never
// reach. So this tries the whole range, with a likelihood that is quadratic about the base.
double LikeliestLogFrequency(const LogisticDensityLikelihood& likelihood, Hyperparameters hyper,
                             Index rows);

}  // namespace gpserve
