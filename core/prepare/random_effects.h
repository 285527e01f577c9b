#pragma once

#include <vector>

#include "core/data/column_encoding.h"
#include "core/data/training_set.h"
#include "core/math/job.h"

namespace gpserve {

// Features that describe the levels of one column: each response's effect and any slopes of the
// first, in units of the spread between levels, and then the doubt about the first effect.
struct Effects {
  const Levels* levels = nullptr;
  FloatMatrix of_level;  // the doubt is NaN for a level that has no weight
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
class RandomEffects {
 public:
  RandomEffects(const TrainingSet& set, const Matrix& responses, std::vector<Levels> columns,
                std::vector<int> fold_of_row, Job& job);

  // Those of each column, as this share of each row gives them. They point into it.
  std::vector<Effects> Estimate(const Vector& shares, Job& job) const;

  // A response's variances: that of each column's effects, and that of the noise.
  struct Variances {
    std::vector<double> of_columns;
    double noise = 0.5;
  };

 private:
  std::vector<Levels> columns_;
  std::vector<int> fold_of_row_;
  // For each response, and then for each slope of the first.
  Matrix adjusted_;  // less the fixed effects
  Matrix weights_;
  std::vector<Variances> variances_;
};

}  // namespace gpserve
