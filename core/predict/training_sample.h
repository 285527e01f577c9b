#pragma once

#include <vector>

#include "core/data/profile.h"
#include "core/data/training_set.h"

namespace gpserve {

// What a model keeps of its training table, beside the features of its sample, to explain itself
// and to notice drift. A model of format 1 has none of it.
struct TrainingSample {
  // Of the first rows of the set.
  static TrainingSample Of(const TrainingSet& set, Index rows, std::vector<ColumnProfile> profiles);
  static TrainingSample Load(RecordReader saved, Index rows);
  Record Save() const;

  // For each row of the sample.
  Vector counts = {};
  Vector targets = {};
  std::vector<RowContext> row_contexts = {};  // or none

  std::vector<ColumnProfile> profiles = {};
  double rows_of_a_group = 1;  // on average
};

}  // namespace gpserve
