#pragma once

#include <optional>

#include "core/recipe/recipe.h"

namespace gpserve {

// Rows that were held out in the way that a model is to be used, and their log scores under some
// rival fits.
struct Trial {
  TrainingSet rows;
  Matrix scores;  // a column for each rival
};

// Fits each rival to the first set, and returns the log scores of the second.
using FitAndScoreRivals = absl::FunctionRef<Matrix(const TrainingSet&, const TrainingSet&)>;

// Holds out later rows if the options name a time, or else whole groups if the set has any, or else
// random rows. Returns nothing if no fit could be made in time, or from so few rows.
std::optional<Trial> TryApart(const TrainingSet& set, FitAndScoreRivals fit_and_score,
                              FitContext context);

}  // namespace gpserve
