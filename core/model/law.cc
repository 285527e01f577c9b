#include "core/model/law.h"

#include <utility>

#include "core/model/latent_law.h"
#include "core/model/logistic_law.h"
#include "core/model/regression_law.h"

namespace gpserve {

std::shared_ptr<const Law> Law::Load(RecordReader saved, Index dimensions) {
  const std::string& name = saved.Text("law");
  if (name == RegressionLaw::kName) return std::make_shared<RegressionLaw>(saved, dimensions);
  if (name == LatentLaw::kName) return std::make_shared<LatentLaw>(saved, dimensions);
  RecordReader::Require(name == LogisticLaw::kName, "law");
  return std::make_shared<LogisticLaw>(saved, dimensions);
}

Densities CurveLaw::Predict(const InputBlock& block, const TargetShape& shape) const {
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

Densities CurveLaw::Draw(Features row, Index count, const TargetShape& shape) const {
  Densities densities;
  for (Curve& curve : CurveDraws(row, count, shape.support())) {
    densities.push_back(shape.Rounded(std::move(curve)));
  }
  return densities;
}

}  // namespace gpserve
