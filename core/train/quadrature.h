#pragma once

#include <vector>

#include "core/train/optimiser.h"

namespace gpserve {

struct QuadraturePoint {
  Hyperparameters hyper;
  double weight = 1;
};

// A few points round the posterior mode of the hyperparameters that all features share: the mode,
// and two points on each axis of the posterior's curvature. Each weight is corrected by the
// evidence at its point, and they sum to 1. `refit` must converge and give the full evidence.
std::vector<QuadraturePoint> QuadratureAround(Refit refit, const Hyperparameters& mode);

}  // namespace gpserve
