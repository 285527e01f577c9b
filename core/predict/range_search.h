#pragma once

#include "core/predict/acquisition.h"

namespace gpserve {

// Finds the query's number of settings within its ranges, each in the knowledge of those before it.
absl::StatusOr<SuggestAnswer> SearchRanges(Acquisition& acquisition, const InputSpace& inputs,
                                           const SuggestQuery& query);

}  // namespace gpserve
