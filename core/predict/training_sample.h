#pragma once

#include <vector>

#include "core/data/profile.h"
#include "core/data/training_set.h"

namespace gpserve {

// What a model keeps of its training table, beside the features of its sample, to explain itself
// and to notice drift. A model of format 1 has none of it.
struct TrainingSample {
  // Of the first rows of the set, whose `origins` are among `all`.
  static TrainingSample Of(const TrainingSet& set, Index rows, const TrainingRows& all,
                           const std::vector<Piece>& origins, std::vector<ColumnProfile> profiles,
                           ProfiledRows profiled_rows);
  static TrainingSample Load(RecordReader saved, Index rows);
  Record Save() const;

  // For each row of the sample.
  Vector counts = {};
  Vector targets = {};
  std::vector<RowContext> row_contexts = {};  // or none
  Vector observations = {};                   // with copies; or none, if the table has none

  std::vector<ColumnProfile> profiles = {};
  ProfiledRows profiled_rows = {};  // older models have none
  double rows_of_a_group = 1;       // on average
  double unevenness = 1;            // Kish's design effect of the counts of all the rows
};

}  // namespace gpserve
