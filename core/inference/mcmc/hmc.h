#pragma once

#include <vector>

#include "core/kernel/hyperparameters.h"
#include "core/math/job.h"

// Hamiltonian Monte Carlo, in coordinates where the posterior is about standard normal.
namespace gpserve {

struct Trajectory {
  double step = 0;
  int steps = 1;
};

struct Momentum {
  Matrix latent;
  Vector hyper;
};

// A point of a posterior that a trajectory can carry along.
class Particle {
 public:
  virtual ~Particle() = default;

  virtual double log_posterior() const = 0;
  // Adds `time` times the gradient.
  virtual void Kick(double time, Momentum& momentum) const = 0;
  // Moves for `time`. Returns false if it cannot.
  virtual bool Drift(double time, Momentum& momentum) = 0;
};

// Carries the particle to the end of one trajectory, and returns the chance of accepting that.
double Leapfrog(Particle& particle, Momentum momentum, Trajectory trajectory, Job& job);

// The length and the number of the steps in a trajectory.
class StepSize {
 public:
  // A standard normal swings to and fro in a duration of 2 pi.
  explicit StepSize(double duration) : duration_(duration) {}

  // Both vary at random, so that no direction swings back to its start every time.
  Trajectory Draw(Random& random) const;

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
