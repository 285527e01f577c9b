#pragma once

#include <memory>
#include <vector>

#include "core/trees/forest.h"

namespace gpserve {

// What a model keeps of its trees. By default there are none.
struct SelectedFeatures {
  std::vector<Index> selected = {};  // the features that the GP sees, unless it sees them all
  std::shared_ptr<const Forest> forest = {};

  // Reads the child "guide", if `saved` has one.
  static SelectedFeatures Of(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const {
    return RecordOf("heeded", std::vector<double>(selected.begin(), selected.end()), "forest",
                    forest);
  }

  Index CountOf(Index dimensions) const {
    return selected.empty() ? dimensions : std::ssize(selected);
  }
  FloatMatrix Select(Features x) const;
};

}  // namespace gpserve
