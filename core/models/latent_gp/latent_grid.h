#pragma once

#include <cmath>

#include "core/api/options.h"
#include "core/math/matrix.h"

namespace gpserve {

// The equally likely values of the latent variable u. At them, mu(u, x) is `centres` plus
// coefficients(x) times `shapes`.
struct LatentGrid {
  // The base has this location and scale.
  static LatentGrid Of(Base base, double location, double scale, Index cells);

  Index cells() const { return centres.size(); }

  Eigen::RowVectorXf centres;  // the base's quantiles
  // Orthogonal, with a mean square of 1: a constant, which moves the base, its own quantiles, which
  // widen it, and then ever faster cosines.
  FloatMatrix shapes;
};

// This share of the rows are strays, which owe nothing to mu. So a gross outlier cannot inflate the
// noise, and no value has density zero.
inline constexpr double kStrayShare = 1e-4;

// The density that strays add at a standardised y: a Student-t with two degrees of freedom.
inline double StrayDensity(double y) {
  const double square = 1 + (y * y);
  return kStrayShare / (2 * square * std::sqrt(square));
}

}  // namespace gpserve
