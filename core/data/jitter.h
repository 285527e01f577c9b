#pragma once

#include "core/data/repeats.h"

namespace gpserve {

// Leaves out copies whose numbers were all moved a little, as oversampling does. They show as small
// clumps of rows, with one target and nothing else nearby.
RowIndices WithoutJitteredCopies(const Columns& predictors, const Column& target,
                                 const RowIndices& rows);

}  // namespace gpserve
