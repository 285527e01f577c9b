#pragma once

#include <vector>

#include "core/models/latent_gp/state.h"

namespace gpserve {

// The Gibbs sampler of the latent-variable model. It borrows the state that it moves.
class GibbsSampler {
 public:
  GibbsSampler(LatentState& state, Random& random);

  // Draws w, which must be 0, as if each row's u were known to be this.
  void StartFrom(const Vector& u);

  // Draws each u, each rounded y, w and the noise. Returns the log density of each row beforehand.
  Vector Sweep();

 private:
  Vector DrawCells();
  void Assign(Index row, Index cell, float error, bool stray);
  void DrawUnrounded();
  void DrawWeights();
  void DrawNoise();

  LatentState& state_;
  const LatentProblem& problem_;
  Random& random_;

  // Given each row's u:
  std::vector<Index> cells_;
  Eigen::ArrayXf say_;  // its weight, or 0 for a stray
  Eigen::ArrayXf errors_;
};

// The Metropolis rule. NaN is refused.
inline bool Accepts(double log_ratio, Random& random) {
  return std::log(random.Uniform()) < log_ratio;
}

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
