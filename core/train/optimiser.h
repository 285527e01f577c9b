#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/kernel/hyperparameters.h"
#include "core/math/job.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// Refits at the given values, starting from the last fit, and returns the evidence.
using Refit = absl::FunctionRef<Evidence(const Hyperparameters&)>;

// The loop of training, for a GP and a structural model alike. It refits, and moves the
// hyperparameters, until the steps or the time run out or `move` returns false. It ends with a
// refit.
void TakeSteps(Climb climb, Job& job, absl::FunctionRef<void()> refit,
               absl::FunctionRef<bool()> move);

// Rprop needs only the signs of the gradient. So it bears sites that change between steps, and
// rounding does not alter its path. It ends with a refit at the values that it leaves.
void ClimbByRprop(Refit refit, Climb climb, Job& job, Hyperparameters& hyper);

// L-BFGS follows ridges far better, but needs an exact evidence. `start` is that at `hyper`, and
// `information` is a rough guess at minus its second derivative in each slot.
void ClimbByLbfgs(Refit refit, Evidence start, const Vector& information, Climb climb, Job& job,
                  Hyperparameters& hyper);

struct QuadraturePoint {
  Hyperparameters hyper;
  double weight = 1;
};

// A few points round the posterior mode of the hyperparameters that all features share: the mode,
// and two points on each axis of the posterior's curvature. Each weight is corrected by the
// evidence at its point, and they sum to 1. `refit` must converge and give the full evidence.
std::vector<QuadraturePoint> QuadratureAround(Refit refit, const Hyperparameters& mode);

}  // namespace gpserve
