#include "core/blend/blend.h"

namespace gpserve {

Blend Blend::Of(RecordReader saved, Index dimensions, Index outputs) {
  if (!saved.Has("forest")) return {};
  Blend blend{std::make_shared<Forest>(saved.Child("forest"), dimensions, outputs)};
  if (saved.Has("projected")) {
    blend.projected = std::make_shared<ProjectedGp>(saved.Child("projected"), dimensions, outputs);
    blend.projected_share = saved.Positive("projected_share");
    RecordReader::Require(blend.projected_share <= 1, "projected_share");
  }
  return blend;
}

Matrix Blend::At(Features x) const {
  Matrix scores = forest->At(x);
  if (!projected) return scores;
  // Far beyond the data a projection may overflow, but there the blend has no weight.
  const Matrix own = projected->At(x);
  scores += projected_share * own.array().isFinite().select(own - scores, 0);
  return scores;
}

}  // namespace gpserve
