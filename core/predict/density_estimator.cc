#include "core/predict/density_estimator.h"

#include <utility>

namespace gpserve {

Densities DensitiesOf(std::vector<Curve> curves, const InputBlock& block,
                      const TargetShape& shape) {
  Densities densities;
  densities.reserve(block.rows());
  for (size_t i = 0; i < block.rows(); ++i) {
    const std::span<Curve> own(curves.begin() + block.start(i),
                               static_cast<size_t>(block.count(i)));
    if (own.size() > 1)
      own[0] = block.smoothing > 0 ? Curve::SmoothAverage(own, block.smoothing, shape.support())
                                   : Curve::Average(own);
    densities.push_back(shape.Rounded(std::move(own[0])));
  }
  return densities;
}

Densities CurveEstimator::Predict(const InputBlock& block, const TargetShape& shape) const {
  return DensitiesOf(Curves(block.x, shape.support()), block, shape);
}

Densities CurveEstimator::Draw(Features row, const RowContext& /*row_context*/, Index count,
                               const TargetShape& shape) const {
  Densities densities;
  for (Curve& curve : CurveDraws(row, count, shape.support())) {
    densities.push_back(shape.Rounded(std::move(curve)));
  }
  return densities;
}

}  // namespace gpserve
