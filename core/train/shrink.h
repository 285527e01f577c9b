#pragma once

#include "absl/functional/function_ref.h"
#include "core/math/simd.h"

namespace gpserve {

// The chains pay for each anchor and cosine thousands of times, so they get no more than they need.
// fit(count) makes an approximate fit of that size and returns its mean held-out log score. This
// shrinks the count from `most` for as long as the score holds up, and ends with a fit of that
// size.
void ShrinkForSampling(Index most, absl::FunctionRef<double(Index)> fit);

}  // namespace gpserve
