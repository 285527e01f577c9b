#pragma once

#include <optional>

#include "core/data/training_set.h"

namespace gpserve {

// A mixture of two polynomial regressions on one feature, which may meet or cross.
struct Branches {
  // The one that scores best after a charge for its parameters. Nothing if each leaves a branch
  // with fewer rows than `fewest_rows`.
  static std::optional<Branches> Find(const TrainingSet& set, const Vector& y, double fewest_rows);

  Eigen::VectorXi labels;  // each row's likelier branch
  Vector scores;           // each row's log density
  double parameters = 0;
};

}  // namespace gpserve
