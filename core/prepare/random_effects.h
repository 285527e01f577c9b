#pragma once

#include <vector>

#include "core/data/column_encoding.h"
#include "core/data/training_set.h"
#include "core/math/job.h"

namespace gpserve {

// Features that describe the levels of one column: each response's effect and any slopes of the
// first, in units of the spread between levels, and then the doubt about the first effect.
struct Effects {
  FloatMatrix of_level;
  // A row whose level is rare gets what the other folds say, or the GP would learn to trust effects
  // that hold the very target it predicts.
  FloatMatrix of_row;
};

// Up to two features whose slope in `left` plainly differs between the levels of some column, the
// plainest first. A column is given as each row's level.
std::vector<Index> FeaturesWithSlopes(const TrainingSet& set, const Vector& left,
                                      const std::vector<const std::vector<Index>*>& columns);

// A linear mixed model of the responses, with crossed random effects N(0, s^2) and one learned s
// for each column and response. The set's features enter as fixed polynomials.
std::vector<Effects> FitRandomEffects(const TrainingSet& set, const Matrix& responses,
                                      const std::vector<Levels>& columns,
                                      const std::vector<int>& fold_of_row, Job& job);

}  // namespace gpserve
