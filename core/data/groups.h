#pragma once

#include "core/data/repeats.h"

namespace gpserve {

// Continuous columns whose values come together in several rows each, far more than chance allows,
// as a patient's age and height do over their visits. There are none, or at least two.
Columns ColumnsSharedByGroups(const Columns& predictors, const RowIndices& rows, Job& job);

// The fewest of these categorical columns that tell apart the rows of each time, as a shop and a
// product do. There are none unless the rows are several long series side by side.
Columns ColumnsOfAPanel(const Column& time, const Columns& categories, const RowIndices& rows);

}  // namespace gpserve
