#pragma once

#include "core/inference/expectation_propagation.h"
#include "core/models/classifier/classifier_fit.h"

namespace gpserve {

// Ends with fit(count) for as many anchors as the chains should have. It returns the mean held-out
// log score.
void ChooseSampledAnchors(const Hyperparameters& hyper, Index rows, FitContext context,
                          absl::FunctionRef<double(Index)> fit);

// Samples a classifier's posterior by MCMC, guided by converged sites of all the rows on these
// anchors. The report has no held-out scores and no evidence, for which the sites do better than
// draws.
FittedClassifier SampleClassifier(const TrainingSet& set, const LabelledRows& rows,
                                  const Hyperparameters& mode, const FloatMatrix& anchors,
                                  const ExpectationPropagation& sites, FitContext context);

}  // namespace gpserve
