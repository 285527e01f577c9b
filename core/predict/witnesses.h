#pragma once

#include <vector>

#include "core/data/profile.h"
#include "core/data/training_set.h"

namespace gpserve {

// What a model keeps of its training table, beside the features of its sample, to explain itself
// and to notice drift. A model of format 1 has none of it.
struct Witnesses {
  // Of the first rows of the set.
  static Witnesses Of(const TrainingSet& set, Index rows, std::vector<ColumnProfile> profiles);
  static Witnesses Load(RecordReader saved, Index rows);
  Record Save() const;

  // For each row of the sample.
  Vector counts = {};
  Vector targets = {};
  std::vector<Occasion> occasions = {};  // or none

  std::vector<ColumnProfile> profiles = {};
  double rows_of_a_unit = 1;  // on average
};

}  // namespace gpserve
