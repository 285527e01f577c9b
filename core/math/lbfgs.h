#pragma once

#include <cmath>

#include "absl/functional/function_ref.h"
#include "core/math/job.h"
#include "core/math/matrix.h"

namespace gpserve {

// The height and the slope of a function.
struct Slope {
  double value = 0;
  Matrix gradient;
};

struct ModeSearch {
  int most_steps = 50;
  double tolerance = 1e-3;         // in nats: stop when a step promises less
  double longest_step = INFINITY;  // in any one coordinate
  Job* job = nullptr;              // if set, stop when its time is up
};

// Moves `w` to the maximum of log_likelihood(w) - |w|^2 / 2, which must be concave, and returns
// that height. It is L-BFGS, preconditioned by solving with a guess at the posterior precision.
// `start` is the log likelihood at `w`.
double FindMode(absl::FunctionRef<Slope(const Matrix& w)> log_likelihood, Slope start,
                absl::FunctionRef<Matrix(const Matrix&)> solve, ModeSearch search, Matrix& w);

}  // namespace gpserve
