#pragma once

#include <memory>

#include "core/process/predictor.h"
#include "core/train/recipe.h"

namespace gpserve {

// The predictor of a fitted GP. If the recipe allows, it gets an estimate of its variance that
// meets the tolerance on probes among the rows. Answers depend only on the sum of that variance and
// the `noise` of each of the first rows.
std::shared_ptr<const Predictor> ServingForm(const Expansion& expansion, const TrainingSet& set,
                                             const Vector& noise, const GpRecipe& recipe,
                                             FitContext context);

}  // namespace gpserve
