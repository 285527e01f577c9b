#include "core/blend/selected_features.h"

namespace gpserve {

SelectedFeatures SelectedFeatures::Of(RecordReader saved, Index dimensions, Index outputs) {
  SelectedFeatures selection;
  if (!saved.Has("guide")) return selection;
  const RecordReader own = saved.Child("guide");
  selection.selected = ReadIndices(own, "heeded", dimensions);
  selection.blend = Blend::Of(own, dimensions, outputs);
  return selection;
}

FloatMatrix SelectedFeatures::Select(Features x) const {
  return selected.empty() ? FloatMatrix(x) : x(Eigen::seqN(0, x.rows()), selected);
}

}  // namespace gpserve
