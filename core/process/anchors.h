#pragma once

#include "core/math/job.h"
#include "core/math/matrix.h"
#include "core/math/random.h"

namespace gpserve {

// Places up to `count` anchors by weighted k-means in the kernel's metric. If the rows have no more
// distinct values than that, they are the anchors. The first few anchors already spread over the
// data. The rows must be in random order.
FloatMatrix PlaceAnchors(Features x, const Vector& weights, const Vector& inverse_lengths,
                         Index count, Random& random, Job& job);

}  // namespace gpserve
