#pragma once

#include "core/recipe/recipe.h"
#include "core/structure/structural_model.h"

namespace gpserve {

struct TimeParts {
  Series shared;
  std::optional<GroupSeries> of_groups;
  Marginals held_out;  // of their sum, at each row without itself
  double log_evidence = 0;
};

// Whether the groups are few enough and long enough for a series each.
bool MayHaveGroupSeries(const TrainingSet& set, const StructureRecipe& recipe);

// Fits a series to readings of the set's rows, and then one for each group to what is left, if the
// evidence calls for those.
TimeParts FitTimeParts(const TrainingSet& set, Readings readings, SeriesPrior prior, bool averaged,
                       FitContext context);

// The level that each row's neighbours in time have moved to together, where that is far from 0;
// and else 0. One far row is an outlier, but a run of them is a shift.
Vector ShiftsIn(const TrainingSet& set, const Vector& residuals, double sd);

}  // namespace gpserve
