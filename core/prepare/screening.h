#pragma once

#include <vector>

#include "core/data/training_set.h"

namespace gpserve {

// A quick look at a table through a polynomial of each feature. It says where a GP should look, and
// answers nothing itself.

// A few standardised numbers that describe each row's target. For a number, they are the value and
// its size. For classes, they tell the classes apart.
Matrix ResponsesOf(const TrainingSet& set, Index classes, Index most = 8);

// What is left of the responses, in the first rows that they cover, by least squares on these
// features.
Matrix Residuals(const TrainingSet& set, const Matrix& responses,
                 const std::vector<Index>& features);

struct Screening {
  std::vector<Index> features;  // that say more than the best of the useless ones would by chance
  Vector evidence;  // for each feature as it was chosen, in standard deviations; or else 0
};
// Forward selection.
Screening Screen(const TrainingSet& set, const Matrix& responses);

// The features that Screen finds, and those of the few pairs whose product says more than chance
// allows, in order.
std::vector<Index> ScreenWithPairs(const TrainingSet& set, Index classes);

// As TrainingSet::fine_lengths.
Vector FindFineLengths(const TrainingSet& set, const Matrix& responses);

// What screening's polynomials of these features leave of the target.
Matrix Unexplained(const TrainingSet& set, const std::vector<Index>& features, Index classes);

}  // namespace gpserve
