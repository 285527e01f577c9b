#pragma once

#include <span>
#include <vector>

#include "core/data/training_set.h"
#include "core/monotone/monotone_score.h"

namespace gpserve {

// The basis of a linear spline of each feature, and of products with the monotone ones. It comes
// with a Gaussian prior on the weights, and the signs that keep the directions.
struct SplineDesign {
  enum Kind : uint8_t { kLine, kLineInRanks, kBend, kProduct };
  static constexpr size_t kKinds = 4;

  // It adds `variance` times `shape` to the covariance of the weights from `first` on.
  struct Component {
    Kind kind = kLine;
    Index feature = 0;
    Index first = 0;
    Matrix shape;
    double variance = 0;
  };

  // A constant feature gets nothing.
  static SplineDesign Of(const TrainingSet& set, std::span<const int> directions,
                         bool with_products = true);

  // The same, but that this feature's spline may have any slope. There must be no products.
  SplineDesign Releasing(Index feature) const;

  Matrix PriorPrecision() const;

  RampBasis basis = {};
  std::vector<int> signs = {0};  // that the weights must have, or 0
  std::vector<Component> components = {};
};

}  // namespace gpserve
