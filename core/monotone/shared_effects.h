#pragma once

#include <vector>

#include "core/data/training_set.h"

namespace gpserve {

// A random intercept for each group, and for each short stretch of time. A score is fitted beside
// these, or it would take what a shop or a week does for the work of a feature. They never serve:
// a structural model learns them again.
class SharedEffects {
 public:
  explicit SharedEffects(const TrainingSet& set);

  // Learns from the first rows, given the errors of their scores and the precisions of those.
  void Learn(const Vector& errors, const Vector& precisions);

  // Takes from each of the first rows a part of its group's and its time's mean, so that weighted
  // least squares on what is left is generalised least squares.
  void Absorb(const Vector& precisions, Matrix& values) const;

  // The sum of each row's effects, as the other rows would have them.
  const Vector& held_out() const { return held_out_; }

 private:
  struct Factor {
    std::vector<Index> level_of_row;
    Vector effects;
    double variance = 1;
    Eigen::ArrayXd doubts = {};  // the posterior variances of the effects

    // Over the rows of each level.
    Matrix Sums(const Matrix& values) const;
  };

  std::vector<Factor> factors_;
  Vector sums_;
  Vector held_out_;
};

}  // namespace gpserve
