#pragma once

#include "core/data/repeats.h"

namespace gpserve {

struct Clumps {
  RowIndices
      of_row;  // the place of the first row of its clump. It is empty if the rows are not clumped.
  double jitter = 0;  // the usual difference within a clump, in a column's standard deviations
};

// Finds the rows that lie far closer together than their neighbours, as copies do that were
// rounded, jittered or stamped anew. No two of the rows may be equal.
Clumps FindClumps(const Columns& predictors, const RowIndices& rows, Job& job);

// The spread of a column of numbers that seldom tie; or else 0.
double SpreadOfMeasure(const Column& column, const RowIndices& rows);

}  // namespace gpserve
