#pragma once

#include "core/recipe/recipe.h"

namespace gpserve {

// Where the training rows lie.
struct Landmarks {
  FloatMatrix points;
  Index donors = 0;          // the first this many points are a random sample of the rows
  Eigen::RowVectorXf scale;  // of each feature, so that nearly all rows are within 1 of a point
  // A larger sample. With it, completions are an even selection of many similar rows, to be
  // smoothed.
  FloatMatrix sample = {};
  // As `scale`, for a row whose category is unknown. Time is left out, since a new level is no more
  // like the latest ones than like any other.
  Eigen::RowVectorXf scale_for_levels = {};
};

// Summarises where the rows lie, in a metric that counts each feature by its share of the
// relevance.
Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context);

}  // namespace gpserve
