#pragma once

#include <array>
#include <span>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// How near a row is to the anchors. The first four are the logarithms of three norms of softness /
// (softness + 1 - correlation), and of the gap to the nearest. Their products in pairs follow.
using Closeness = std::array<double, 14>;
inline constexpr size_t kNearness = 2;  // the norm that follows the nearest few

template <typename T>
Closeness ClosenessOf(std::span<const T> correlations, double softness);

// Stands in for a GP's predictive variance among its training rows, at a cost of anchors where the
// exact one costs anchors squared. Its logarithm is linear in the row's terms and closeness.
struct VarianceEstimate {
  Vector weights;  // of the first raw terms
  double softness = 1;
  Closeness slopes = {};
  double intercept = 0;
  // As the nearness falls from `near` to `remote`, the exact variance takes over.
  double near = 0;
  double remote = 0;

  static VarianceEstimate Load(RecordReader saved, Index terms);
  Record Save() const;

  // `weighted` is the weights times the terms.
  double Variance(double weighted, const Closeness& closeness) const;
  double ExactShare(const Closeness& closeness) const;
};

}  // namespace gpserve
