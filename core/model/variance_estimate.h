#pragma once

#include <array>
#include <cmath>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// How near a row is to the anchors, from its correlations with them: the logarithms of three norms
// of softness / (softness + 1 - correlation). The last follows the nearest few.
using Closeness = std::array<double, 3>;

template <typename T>
Closeness ClosenessOf(std::span<const T> correlations, double softness) {
  const auto [first, second, fourth] = Simd<T>().PowerSums(correlations, static_cast<T>(softness));
  return {std::log(first), std::log(second) / 2, std::log(fourth) / 4};
}

// Stands in for a GP's predictive variance among its training rows, at a cost of anchors where the
// exact one costs anchors squared. Its logarithm is linear in the row's terms and closeness.
struct VarianceEstimate {
  Vector weights;  // of the first raw terms
  double softness = 1;
  Closeness slopes = {};
  double intercept = 0;
  // As the last closeness falls from `near` to `remote`, the exact variance takes over.
  double near = 0;
  double remote = 0;

  static VarianceEstimate Load(RecordReader saved, Index terms);
  Record Save() const;

  // `weighted` is the weights times the terms.
  double Variance(double weighted, const Closeness& closeness) const;
  double ExactShare(const Closeness& closeness) const;
};

}  // namespace gpserve
