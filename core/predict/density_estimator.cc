#include "core/predict/density_estimator.h"

#include <utility>

namespace gpserve {

Densities CurveEstimator::Predict(const InputBlock& block, const TargetShape& shape) const {
  std::vector<Curve> curves = Curves(block.x, shape.support());
  Densities densities;
  densities.reserve(block.rows());
  for (size_t i = 0; i < block.rows(); ++i) {
    const std::span<Curve> own(curves.begin() + block.start(i),
                               static_cast<size_t>(block.count(i)));
    densities.push_back(shape.Rounded(own.size() == 1 ? std::move(own[0]) : Curve::Average(own)));
  }
  return densities;
}

Densities CurveEstimator::Draw(Features row, Index count, const TargetShape& shape) const {
  Densities densities;
  for (Curve& curve : CurveDraws(row, count, shape.support())) {
    densities.push_back(shape.Rounded(std::move(curve)));
  }
  return densities;
}

}  // namespace gpserve
