#pragma once

#include <utility>
#include <vector>

#include "core/kernel/hyperparameters.h"
#include "core/math/random.h"

// What the chains learn together while they warm up.
namespace gpserve {

// The length and the number of the steps in a trajectory.
class StepSize {
 public:
  // A standard normal swings to and fro in a duration of 2 pi.
  explicit StepSize(double duration) : duration_(duration) {}

  // Both vary at random, so that no direction swings back to its start every time.
  std::pair<double, int> Draw(Random& random) const;

  // Takes the last move's chance of acceptance. Each call changes the step less than the last.
  void Adapt(double acceptance);
  // Lets it change quickly again.
  void Reopen() { updates_ = 2; }

 private:
  double duration_;
  double step_ = 0.25;
  int updates_ = 0;
};

// Directions in which the posterior of the free hyperparameters is about standard normal.
class MassMatrix {
 public:
  explicit MassMatrix(const Hyperparameters& hyper);

  // A row for each slot, and a column for each free one.
  const Matrix& matrix() const { return matrix_; }

  // Takes a draw, and the gradient of the log posterior there.
  void Observe(const Vector& values, const Vector& gradient);
  // Fits the axes to the later part of what it has observed.
  void Adapt();

 private:
  Matrix matrix_;
  Matrix inverse_;
  std::vector<Vector> values_;
  std::vector<Vector> gradients_;
};

}  // namespace gpserve
