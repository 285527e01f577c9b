#pragma once

#include "core/models/classifier/classifier.h"
#include "core/train/context.h"

namespace gpserve {

struct FittedClassifier {
  Classifier classifier;
  Report report;
};

// `labels` has the class of each row, and every class from 0 to `classes - 1` is among them. The
// options' link must suit that number of classes.
FittedClassifier FitClassifier(const TrainingSet& set, Eigen::VectorXi labels, Index classes,
                               FitContext context);

}  // namespace gpserve
