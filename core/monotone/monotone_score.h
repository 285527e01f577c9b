#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/data/record_reader.h"
#include "core/trees/forest.h"

namespace gpserve {

// Basis functions, each of which is the product of two ramps.
struct RampBasis {
  // It goes straight from 0 at `from` to 1 at `to`, and is level outside them.
  struct Ramp {
    Index feature = 0;
    double from = 0;
    double to = 1;
  };

  static RampBasis Load(RecordReader saved, Index dimensions);
  Record Save() const;

  Index size() const { return std::ssize(left); }
  Matrix At(Features x) const;
  // That times the weights. A row gets the same bits alone as in a batch.
  Matrix Sums(Features x, const Matrix& weights) const;

  std::vector<Ramp> ramps = {};
  // Each function's ramps, counted from 1, since 0 stands for the constant 1. The first function is
  // the intercept.
  std::vector<Index> left = {0};
  std::vector<Index> right = {0};
};

// Splines of the features and of some indices, which are sums of an earlier basis. So the effects
// of several features can level off together, or reinforce each other.
struct SecondLayer {
  static SecondLayer Load(RecordReader saved, Index dimensions, Index earlier_size);
  Record Save() const {
    return RecordOf("index_weights", index_weights, "basis", basis, "weights", weights);
  }

  static constexpr Index kIndices = 2;

  Matrix index_weights;
  RampBasis basis;
  Vector weights;
};

// A function of a row that keeps to the directions of the monotone features, because each of its
// basis functions does with the sign of its weight, and so does each of its trees.
struct MonotoneScore {
  static MonotoneScore Load(RecordReader saved, Index dimensions);
  Record Save() const;

  Vector At(Features x) const;
  // The jackknife's estimate, for the basis functions.
  Vector Variance(Features x) const;

  RampBasis basis;
  Vector weights;
  Matrix deviations;  // of the weights, with a column for each fold
  // If there is one, it answers in place of those weights.
  std::optional<SecondLayer> second = {};
  std::shared_ptr<const Forest> forest = nullptr;
  double share_of_trees = 0;
  // From the units in which it was fitted to those in which it serves.
  double intercept = 0;
  double scale = 1;
};

}  // namespace gpserve
