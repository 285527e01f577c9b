#pragma once

#include <memory>
#include <vector>

#include "core/api/summary.h"
#include "core/inference/laplace.h"
#include "core/inference/mcmc/hmc.h"
#include "core/inference/mcmc/reparameterisation.h"

namespace gpserve {

// One Markov chain over the hyperparameters and a reparameterisation's noise.
class Chain final : public Particle {
 public:
  // Starts from fresh noise.
  Chain(std::shared_ptr<const Reparameterisation> start, Random random, Job& job);

  // Proposes the end of one trajectory, and returns the chance that it had of being accepted. The
  // velocity of the hyperparameters is `axes` times their momentum; without it they stay.
  double Advance(Trajectory trajectory, const Matrix* axes);

  const Reparameterisation& map() const { return *map_; }
  const Reparameterisation::Point& point() const { return point_; }

 private:
  double log_posterior() const override { return point_.height; }
  void Kick(double time, Momentum& momentum) const override;
  bool Drift(double time, Momentum& momentum) override;

  Random random_;
  Job* job_;
  const Matrix* axes_ = nullptr;
  std::shared_ptr<const Reparameterisation> map_;
  Matrix noise_;
  Reparameterisation::Point point_;
};

// Some draws of the basis weights, at one draw of the hyperparameters.
struct Visit {
  Hyperparameters hyper;
  double missed = 0;  // as in Reparameterisation
  std::vector<Matrix> draws;
};

Matrix SideBySide(const std::vector<Matrix>& draws);

struct Samples {
  std::vector<Visit> visits;  // equally likely; just one if no hyperparameter is free
  Hyperparameters mean;
  McmcSummary summary;
};

SamplingProblem GuidedBy(const Laplace& laplace, const Hyperparameters& mode,
                         const Likelihood& likelihood);

// Runs four chains until they agree. It keeps about `draws` draws, and at least two in each visit.
Samples RunChains(const SamplingProblem& problem, Index draws, Random& random, Job& job);

}  // namespace gpserve
