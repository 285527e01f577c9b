#pragma once

#include <vector>

#include "core/inference/mcmc/sampler.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/process/sparse_process.h"
#include "core/train/context.h"

namespace gpserve {

// Laplace's approximation to a logistic GP on all its rows, which guides the chains. The sites are
// in the cosine coefficients.
struct TiltGuide {
  const Hyperparameters& mode;
  const SparseProcess& process;
  const Likelihood& likelihood;
  const Vector& lambda;
  const Matrix& nu;
  const Matrix& coupling;
};

// Draws from the posterior of a logistic GP, by MCMC.
class SampledLogisticGp {
 public:
  SampledLogisticGp(const TiltGuide& guide, Index draws, FitContext context);

  const Hyperparameters& mean() const { return samples_.mean; }
  const McmcSummary& summary() const { return samples_.summary; }

  // With predictors, each visit has a basis of its own.
  std::vector<Tilt> Tilts(const FloatMatrix& cosines) const;

  // Without them the hyperparameters only scale the weights, so every draw can be written as
  // weights at their mean. They are shuffled, so that the first few are a fair sample.
  std::vector<Matrix> PlainDraws() const;

 private:
  Vector SpectrumAt(const Hyperparameters& hyper) const;

  Kernel kernel_;
  Index frequencies_;
  FloatMatrix anchors_;
  Samples samples_;
};

}  // namespace gpserve
