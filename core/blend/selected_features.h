#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/blend/blend.h"
#include "core/data/record_indices.h"

namespace gpserve {

// What a GP has beside it, and which features it sees. By default it is alone.
struct SelectedFeatures {
  std::vector<Index> selected = {};  // the features that the GP sees, unless it sees them all
  Blend blend = {};

  // Reads the child "guide", if `saved` has one.
  static SelectedFeatures Of(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const {
    return RecordOf("heeded", IndicesToSave(selected), "forest", blend.forest, "projected",
                    blend.projected, "projected_share",
                    blend.projected ? std::optional(blend.projected_share) : std::nullopt);
  }

  Index CountOf(Index dimensions) const {
    return selected.empty() ? dimensions : std::ssize(selected);
  }
  FloatMatrix Select(Features x) const;
};

}  // namespace gpserve
