#pragma once

#include <limits>
#include <vector>

#include "core/data/training_set.h"
#include "core/math/random.h"

namespace gpserve {

// Which rows are held out together, so that they stand to the others as one kind of asked row will
// stand to them all.
struct FoldPlan {
  static constexpr int kNever = -1;  // the fold of rows that are only learned from

  // Only the first `scored_rows` are ever scored.
  static FoldPlan Of(const TrainingSet& set, RowKind kind, int folds, Index scored_rows,
                     Random& random);

  // Deals rows that are in random order into folds, and keeps each cluster whole. A row outside any
  // holds so many independent observations, which fall into folds by chance: kept together, they
  // would be scored by rows that lack just their own target. With fewer clusters than folds, the
  // last folds are empty.
  static FoldPlan Deal(const Vector& counts, Clusters clusters, int folds, Index scored_rows,
                       Random& random);

  // Fold 0 is the latest seventh of the weight, and the others go back from there. Each is forecast
  // from the rows before it.
  static FoldPlan Forward(const Vector& times, const Vector& weights, int folds, Index scored_rows);

  // Deals whole stretches of time into folds. With fewer times than folds, it deals the rows.
  static FoldPlan Blocked(const TrainingSet& set, int folds, Index scored_rows, Random& random);

  // Each has at most one piece of a row.
  std::vector<Piece> Train(int fold) const;
  std::vector<Piece> Test(int fold) const;

  int folds = 0;
  Index scored_rows = 0;
  bool forward = false;
  std::vector<Piece> pieces = {};  // in order of their rows
  Clusters clusters = {};          // within which errors are not independent
  // Of a forward plan: each row's place in time, and the most rows that a fold learns from.
  std::vector<Index> places = {};
  Index most_learned = std::numeric_limits<Index>::max();
};

}  // namespace gpserve
