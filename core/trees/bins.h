#pragma once

#include <cstdint>
#include <vector>

#include "core/data/training_set.h"
#include "core/math/job.h"
#include "core/trees/forest.h"

namespace gpserve {

// The features of some rows, reduced to what a tree can ask of them.
struct BinnedRows {
  // One feature, cut at rising thresholds; or the indicators of one column, of which a row has at
  // most one. Bin 0 passes no cut. Bin k passes cut k - 1 and, if they are `ordered`, all before
  // it.
  struct Axis {
    std::vector<Cut> cuts;
    bool ordered = true;
  };

  BinnedRows(const TrainingSet& set, const std::vector<Index>& rows, Index most_bins, Job& job);

  std::vector<Axis> axes;  // each has a cut
  MatrixOf<uint8_t> by_axis;
  MatrixOf<uint8_t> by_row;  // the transpose
};

}  // namespace gpserve
