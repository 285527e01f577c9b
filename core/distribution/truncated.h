#pragma once

#include <memory>

#include "core/distribution/target_shape.h"

namespace gpserve {

// A regression's bell-shaped density, cut off at the shape's bounds. A curve keeps to them already,
// and is returned as it is.
std::shared_ptr<const Continuous> Truncated(std::shared_ptr<const Continuous> density,
                                            const TargetShape& shape);

}  // namespace gpserve
