#pragma once

#include <algorithm>
#include <cmath>

#include "core/data/training_set.h"

namespace gpserve {

// The observed and the predicted total of an amount, over some rows.
struct Totals {
  Totals() = default;
  Totals(const TrainingSet& set, const Vector& means) {
    for (Index i = 0; i < means.size(); ++i) Add(set, i, means[i]);
  }

  void Add(const TrainingSet& set, Index row, double mean) {
    const double error = set.weights[row] * (set.targets[row] - mean);
    observed += set.weights[row] * set.targets[row];
    predicted += set.weights[row] * mean;
    variance += error * error / std::max(set.counts[row], 1.0);
  }

  // The least factor on the predictions that brings their total within what is promised: 2% of
  // the observed one, or its standard error. To match it exactly would be to fit its noise.
  double Correction() const {
    const double slack = 0.8 * std::max(0.02 * observed, std::sqrt(variance));
    return observed > 0 && predicted > 0
               ? std::clamp(predicted, observed - slack, observed + slack) / predicted
               : 1;
  }

  double observed = 0;
  double predicted = 0;
  double variance = 0;
};

}  // namespace gpserve
