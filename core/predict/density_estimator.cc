#include "core/predict/density_estimator.h"

#include <utility>

#include "core/models/latent_gp/latent_gp.h"
#include "core/models/logistic_gp/mixture.h"
#include "core/models/regression/regression.h"

namespace gpserve {

std::shared_ptr<const DensityEstimator> DensityEstimator::Load(RecordReader saved,
                                                               Index dimensions) {
  const std::string& name = saved.Text("law");
  if (name == Regression::kName) return std::make_shared<Regression>(saved, dimensions);
  if (name == LatentGp::kName) return std::make_shared<LatentGp>(saved, dimensions);
  RecordReader::Require(name == LogisticGpMixture::kName, "law");
  return std::make_shared<LogisticGpMixture>(saved, dimensions);
}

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
