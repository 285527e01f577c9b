#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// Asks whether a feature lies above a threshold.
struct Cut {
  Index feature = 0;
  float threshold = 0;
};

// A symmetric tree: every node of a level makes the same cut, so the answers to the cuts are the
// bits of the leaf's number, from the lowest.
struct Tree {
  static constexpr Index kMostDepth = 8;

  std::vector<Cut> cuts;
  FloatMatrix leaves;  // a row of outputs for each
};

// The box in which some training rows lie. Beyond it, trees can only repeat what they say at its
// edge.
struct Range {
  Eigen::RowVectorXf low;
  Eigen::RowVectorXf high;
  Eigen::RowVectorXf scale;  // of a step outside it: 0 for a feature that does not matter

  // `gains` says how much each feature matters.
  static Range Of(Features x, const Vector& gains);
};

// A sum of trees of one depth, in the form that serves. A row gets the same bits alone as in a
// batch.
class Forest {
 public:
  // There must be at least one.
  Forest(std::span<const Tree> trees, Range range);
  Forest(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const;

  Index trees() const { return (leaves_.rows() - kPadding) >> features_.rows(); }
  Index outputs() const { return leaves_.cols(); }
  Matrix At(Features x) const;
  // For each row: 1 within the range, falling to 0 a little outside it.
  Vector InRange(Features x) const;

 private:
  // A row for each level and a column for each tree, padded, so that many trees descend at once.
  MatrixOf<int32_t> features_;
  FloatMatrix thresholds_;
  FloatMatrix leaves_;  // tree after tree, and then some padding
  Range range_;
};

}  // namespace gpserve
