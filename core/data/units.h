#pragma once

#include "core/data/repeats.h"

namespace gpserve {

// Continuous columns whose values come together in several rows each, far more than chance allows,
// as a patient's age and height do over their visits. There are none, or at least two.
Columns ColumnsSharedByUnits(const Columns& predictors, const RowIndices& rows);

}  // namespace gpserve
