#pragma once

#include "core/data/repeats.h"

namespace gpserve {

// Leaves out each row that repeats an earlier one more closely than chance could: it is a copy, and
// says nothing new. Real repeats, as on discrete predictors, stay.
RowIndices WithoutCopies(const Columns& predictors, const Column& target, const RowIndices& rows,
                         Job& job);

}  // namespace gpserve
