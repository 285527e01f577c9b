#include "core/trees/guide.h"

namespace gpserve {

Guide Guide::Of(RecordReader saved, Index dimensions, Index outputs) {
  Guide guide;
  if (!saved.Has("guide")) return guide;
  const RecordReader own = saved.Child("guide");
  for (const double feature : own.Array("heeded")) {
    RecordReader::Require(feature >= 0 && feature < static_cast<double>(dimensions), "heeded");
    guide.heeded.push_back(static_cast<Index>(feature));
  }
  if (own.Has("forest"))
    guide.forest = std::make_shared<Forest>(own.Child("forest"), dimensions, outputs);
  return guide;
}

FloatMatrix Guide::Heeded(Features x) const {
  return heeded.empty() ? FloatMatrix(x) : x(Eigen::seqN(0, x.rows()), heeded);
}

}  // namespace gpserve
