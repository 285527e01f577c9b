#pragma once

#include <memory>
#include <vector>

#include "core/trees/forest.h"

namespace gpserve {

// What a model keeps of its trees. By default there are none.
struct Guide {
  std::vector<Index> heeded = {};  // the features that the GP sees, unless it sees them all
  std::shared_ptr<const Forest> forest = {};

  // Reads the child "guide", if `saved` has one.
  static Guide Of(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const {
    return RecordOf("heeded", std::vector<double>(heeded.begin(), heeded.end()), "forest", forest);
  }

  Index HeededOf(Index dimensions) const {
    return heeded.empty() ? dimensions : std::ssize(heeded);
  }
  FloatMatrix Heeded(Features x) const;
};

}  // namespace gpserve
