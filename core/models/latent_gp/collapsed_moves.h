#pragma once

#include <vector>

#include "core/math/random.h"
#include "core/models/latent_gp/state.h"
#include "core/train/optimiser.h"

namespace gpserve {

// Gibbs sweeps creep when the noise is small, because u and mu pin each other down. These moves sum
// u out.
class CollapsedMoves {
 public:
  explicit CollapsedMoves(const LatentState& state);

  // One Hamiltonian trajectory of w and the noise, and Metropolis steps on a few hyperparameters.
  // Tuning adapts them to the posterior, so it belongs to the warm-up.
  void Advance(LatentState& state, bool tune, Random& random, Job& job);
  // Tunes, while it takes the kernel in x up the gradient of an approximate evidence. Metropolis
  // steps on one length at a time would take far longer to get there.
  void LearnKernel(LatentState& state, Climb climb, Random& random, Job& job);

 private:
  // A direction in which the hyperparameters step.
  struct Move {
    Vector direction;
    double size = 0.5;
  };
  // Moves that take turns, so many in each leap.
  struct Rota {
    std::vector<Move> moves;
    size_t each_round = 0;
    size_t turn = 0;
  };

  void LearnInformation(const LatentState& state);

  void StepHyperparameters(LatentState& state, bool tune, Random& random);

  std::vector<Rota> rotas_;
  double stride_ = 0.1;

  // What a row typically tells of its coefficients, and of the log noise.
  Matrix information_;
  double noise_information_ = 0;
};

}  // namespace gpserve
