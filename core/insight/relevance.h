#pragma once

#include "core/api/summary.h"
#include "core/insight/predictive.h"

namespace gpserve {

// Replaces the summary's relevance, which is that of the kernels and the trees, by each column's
// share of the loss that the model expects without it. Warns of a column that gives the target
// away.
void MeasureRelevance(const Predictive& model, const TrainingSet& set, Job& job,
                      FitSummary& summary);

}  // namespace gpserve
