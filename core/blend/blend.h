#pragma once

#include <memory>

#include "core/blend/projected_gp.h"
#include "core/trees/forest.h"

namespace gpserve {

// Trees, or their weighted mean with a projected GP. Without trees it is empty.
struct Blend {
  // Reads the children "forest" and "projected", if `saved` has them.
  static Blend Of(RecordReader saved, Index dimensions, Index outputs);

  bool empty() const { return forest == nullptr; }
  Matrix At(Features x) const;
  Vector InRange(Features x) const { return forest->InRange(x); }

  std::shared_ptr<const Forest> forest = {};
  std::shared_ptr<const ProjectedGp> projected = {};
  double projected_share = 0;
};

}  // namespace gpserve
