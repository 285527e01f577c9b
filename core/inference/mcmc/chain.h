#pragma once

#include <memory>

#include "core/inference/mcmc/reparameterisation.h"
#include "core/math/random.h"

namespace gpserve {

// One Markov chain of Hamiltonian moves over the hyperparameters and a Reparameterisation's noise.
class Chain {
 public:
  struct Move {
    double step = 0;
    int steps = 1;
    // The velocity of the hyperparameters is this times a standard normal momentum. It has a row
    // for each slot. Without it they stay where they are.
    const Matrix* axes = nullptr;
  };

  // Starts from fresh noise.
  Chain(std::shared_ptr<const Reparameterisation> start, Random random);

  // Proposes the end of one trajectory, and returns the chance that it had of being accepted.
  double Advance(Move move, Job& job);

  const Reparameterisation& map() const { return *state_.map; }
  const Reparameterisation::Point& point() const { return state_.point; }

 private:
  struct State {
    std::shared_ptr<const Reparameterisation> map;
    Matrix noise;
    Reparameterisation::Point point;
  };

  Matrix Normals(Index rows, Index columns);

  Random random_;
  State state_;
};

}  // namespace gpserve
