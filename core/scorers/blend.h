#pragma once

#include <memory>
#include <vector>

#include "core/scorers/scorer.h"
#include "core/trees/forest.h"

namespace gpserve {

// A weighted mean of trees and any further scorers. Without trees it is empty.
struct Blend {
  struct Part {
    double share = 0;
    std::shared_ptr<const Scorer> scorer;

    Record Save() const { return RecordOf("share", share, "scorer", scorer); }
  };

  // Reads the children "forest" and "scorers", if `saved` has them.
  static Blend Of(RecordReader saved, Index dimensions, Index outputs);

  bool empty() const { return forest == nullptr; }
  Matrix At(Features x) const;
  Vector InRange(Features x) const { return forest->InRange(x); }

  std::shared_ptr<const Forest> forest = {};  // has the share that the others leave
  std::vector<Part> others = {};
};

}  // namespace gpserve
