#pragma once

#include "core/inference/expectation_propagation.h"
#include "core/models/classifier/classifier.h"
#include "core/train/trainer.h"

namespace gpserve {

struct FittedClassifier {
  Classifier classifier;
  Report report;
};

// `labels` has the class of each row, and every class from 0 to `classes - 1` is among them. The
// options' link must suit that number of classes.
FittedClassifier FitClassifier(const TrainingSet& set, Eigen::VectorXi labels, Index classes,
                               FitContext context);

// Samples a classifier's posterior by MCMC, guided by converged sites of all the rows on anchors.
// The report has no held-out scores and no evidence, for which the sites do better than draws.
FittedClassifier SampleClassifier(const ClassLikelihood& likelihood,
                                  const ExpectationPropagation& guide, const Hyperparameters& mode,
                                  const TrainingSet& set, FitContext context);

}  // namespace gpserve
