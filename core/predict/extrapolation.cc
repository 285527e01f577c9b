#include "core/predict/extrapolation.h"

#include <algorithm>

namespace gpserve {

Extrapolation Extrapolation::Load(RecordReader saved, Index dimensions) {
  if (!saved.Has("extrapolation")) return {};
  const auto read = [&](const char* name) {
    return Eigen::RowVectorXf::Map(
        saved.Child("extrapolation").Array<float>(name, static_cast<size_t>(dimensions)).data(),
        dimensions);
  };
  Extrapolation loaded{read("low"), read("high")};
  RecordReader::Require((loaded.low.array() <= loaded.high.array()).all(), "high");
  return loaded;
}

std::optional<InputBlock> Extrapolation::AtEdge(const InputBlock& block) const {
  if (empty()) return std::nullopt;
  FloatMatrix clamped = Clamped(block.x);
  if (clamped == block.x) return std::nullopt;
  InputBlock edge = block;
  edge.x = std::move(clamped);
  return edge;
}

std::optional<Extrapolation::Change> Extrapolation::Beyond(const InputBlock& block, size_t row,
                                                           const Eigen::ArrayXd& at_edge,
                                                           Statistics statistics) const {
  // In widths of the data. Slopes are taken over as long a stride as they are to be carried.
  constexpr float kFarthest = 2;
  constexpr float kShortestStride = 0.2F;
  constexpr float kLongestStride = 0.5F;

  const FloatMatrix edge = Clamped(block.completions(row));
  const Eigen::RowVectorXf widths = high - low;
  const Eigen::RowVectorXf excess = (block.completions(row) - edge)
                                        .colwise()
                                        .mean()
                                        .cwiseMin(kFarthest * widths)
                                        .cwiseMax(-kFarthest * widths);
  const float distance = excess.cwiseAbs().cwiseQuotient(widths.cwiseMax(1e-6F)).maxCoeff();
  if (!(distance > 0)) return std::nullopt;

  const float strides = distance / std::clamp(distance, kShortestStride, kLongestStride);
  InputBlock inner = block.Rows(row, 1);
  const auto inward = [&](float count) {
    inner.x = Clamped(edge.rowwise() - (count / strides * excess));
    return statistics(inner);
  };
  const Eigen::ArrayXd between = inward(1);
  const Eigen::ArrayXd last = at_edge - between;
  const Eigen::ArrayXd before = between - inward(2);
  // The slope is the gentler of the two, or 0 if they disagree. Even a straight line may not go on.
  const Eigen::ArrayXd slope = last.min(before).max(0) + last.max(before).min(0);
  return Change{strides * slope, strides * ((last - before).abs() + (slope.abs() / 4))};
}

}  // namespace gpserve
