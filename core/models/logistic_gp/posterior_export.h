#pragma once

#include <vector>

#include "core/inference/laplace.h"
#include "core/inference/mcmc/sampler.h"
#include "core/likelihood/logistic_density.h"
#include "core/models/logistic_gp/logistic_gp.h"

namespace gpserve {

// From the posterior of a logistic GP's weights to the form that serves.

ShapePosterior ExportMode(const Laplace& laplace, const LogisticDensityLikelihood& likelihood);
// The draws are of the same weights as Laplace's.
ShapePosterior ExportDraws(const std::vector<Matrix>& draws, const Laplace& laplace,
                           const LogisticDensityLikelihood& likelihood);
// With predictors, each visit of the chains has a basis of its own.
std::vector<ShapePosterior> ExportVisits(const Samples& samples, const FloatMatrix& anchors,
                                         const LogisticDensityLikelihood& likelihood);

// In opposite pairs.
std::vector<Matrix> DrawFrom(const Laplace& laplace, size_t count, Random& random);
// Without predictors the hyperparameters only scale the weights, so every draw can be written as
// weights at their mean. They are shuffled, so that the first few are a fair sample.
std::vector<Matrix> PlainDraws(const Samples& samples, const Likelihood& likelihood);

}  // namespace gpserve
