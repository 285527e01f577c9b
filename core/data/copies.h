#pragma once

#include <vector>

#include "core/data/repeats.h"
#include "core/data/training_set.h"

namespace gpserve {

// What some distinct rows are worth. Copies of a row say little that is new, so they share about
// its weight, and must be held out together.
struct Copies {
  Clusters clusters;
  std::vector<double> shares;  // of each row's observations, that count
  double printings = 1;        // how many times over the whole table was copied
};

// Rows that are more alike than chance allows are proposed as clusters. They are copies as far as
// the targets agree within the clusters of their size. So replicates, and a few piles of equal
// rows, keep all their weight. The rows come with the number of times that each was seen.
Copies FindCopies(const Columns& predictors, const Column& target, bool classes,
                  const RowIndices& rows, const std::vector<double>& counts, Job& job);

}  // namespace gpserve
