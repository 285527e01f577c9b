#pragma once

#include <vector>

#include "core/math/random.h"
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

}  // namespace gpserve
