#pragma once

#include <memory>

#include "core/process/predictor.h"
#include "core/train/context.h"

namespace gpserve {

// What a GP's variance is for. Answers depend only on its sum with the noise.
struct VarianceUse {
  Vector noise;          // of each of the first rows
  double tolerance = 0;  // for the root mean square error in the logarithm of that sum
};

inline constexpr double kToleranceOfDensities = 0.12;  // costs about 0.003 nats for each row
inline constexpr double kToleranceOfClasses = 0.2;     // moves a latent value by a tenth of itself

// The predictor of a fitted GP. With many anchors it gets an estimate of its variance, if one meets
// the tolerance on probes among the rows. Someone who names the kernel gets none.
std::shared_ptr<const Predictor> ServingForm(const Expansion& expansion, const TrainingSet& set,
                                             const VarianceUse& use, FitContext context);

}  // namespace gpserve
