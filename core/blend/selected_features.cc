#include "core/blend/selected_features.h"

namespace gpserve {

SelectedFeatures SelectedFeatures::Of(RecordReader saved, Index dimensions, Index outputs) {
  SelectedFeatures selection;
  if (!saved.Has("guide")) return selection;
  const RecordReader own = saved.Child("guide");
  for (const double feature : own.Array("heeded")) {
    RecordReader::Require(feature >= 0 && feature < static_cast<double>(dimensions), "heeded");
    selection.selected.push_back(static_cast<Index>(feature));
  }
  selection.blend = Blend::Of(own, dimensions, outputs);
  return selection;
}

FloatMatrix SelectedFeatures::Select(Features x) const {
  return selected.empty() ? FloatMatrix(x) : x(Eigen::seqN(0, x.rows()), selected);
}

}  // namespace gpserve
