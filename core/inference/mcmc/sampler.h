#pragma once

#include <vector>

#include "core/api/summary.h"
#include "core/inference/laplace.h"
#include "core/inference/mcmc/reparameterisation.h"
#include "core/math/random.h"

namespace gpserve {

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

SamplingProblem GuidedBy(const Laplace::Sites& sites, const Process& process,
                         const Hyperparameters& mode, const Likelihood& likelihood);

// Runs four chains until they agree, or until a fixed amount of work or the job's time is spent. It
// keeps about `draws` draws, and at least two in each visit.
Samples RunChains(const SamplingProblem& problem, Index draws, Random& random, Job& job);

}  // namespace gpserve
