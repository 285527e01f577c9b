#pragma once

#include "core/math/matrix.h"

namespace gpserve {

// The weighted log likelihood of the training targets. It knows nothing of kernels or solvers.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  // `f` has the latent values of the rows from `first` on, a column for each function. Replaces
  // them by the gradient, and returns the log likelihood of those rows.
  virtual double Differentiate(Index first, View<float> f) const = 0;
};

// The height and the slope of a function of the basis weights.
struct Slope {
  double value = 0;
  Matrix gradient;
};

}  // namespace gpserve
