#pragma once

#include <vector>

#include "core/data/row_context.h"
#include "core/math/matrix.h"

namespace gpserve {

// The part of a row that lies in one fold.
struct Piece {
  Index row = 0;
  int fold = 0;
  double share = 1;  // of the row's observations
};

// Deals rows that are in random order into folds. Each row holds so many independent observations,
// which fall into folds by chance: kept together, a row would be scored by rows that lack just its
// own target. Copies of a row are one observation, so they never score each other.
std::vector<Piece> DealIntoFolds(const Vector& counts, int folds, Random& random);

// Keeps the rows of each group in one fold. With fewer groups than folds, the last folds are empty.
std::vector<Piece> DealGroupsIntoFolds(std::span<const RowContext> row_contexts, int folds);

}  // namespace gpserve
