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

bool Extrapolation::Holds(Features x) const {
  for (Index i = 0; i < x.rows(); ++i) {
    if ((low - x.row(i)).cwiseMax(x.row(i) - high).maxCoeff() > 0) return false;
  }
  return true;
}

std::optional<InputBlock> Extrapolation::AtEdge(const InputBlock& block) const {
  if (empty() || Holds(block.x)) return std::nullopt;
  InputBlock edge = block;
  edge.x = Clamped(block.x);
  return edge;
}

std::optional<Extrapolation::Change> Extrapolation::Beyond(const InputBlock& block, size_t row,
                                                           const Eigen::ArrayXd& at_edge,
                                                           Statistics statistics) const {
  // In widths of the data. A slope is taken over about as long a stride as it is to be carried. It
  // is not carried far, but the doubt goes on growing.
  constexpr float kShortestStride = 0.2F;
  constexpr float kLongestStride = 0.3F;
  constexpr float kFarthestShift = 2;
  constexpr float kFarthestDoubt = 20;

  if (Holds(block.completions(row))) return std::nullopt;
  const FloatMatrix edge = Clamped(block.completions(row));
  const Eigen::ArrayXf widths = (high - low).cwiseMax(1e-6F);
  const Eigen::ArrayXf excess =
      (block.completions(row) - edge).colwise().mean().transpose().array() / widths;
  const Eigen::ArrayXf near = excess.min(kFarthestShift).max(-kFarthestShift);
  const float distance = near.abs().maxCoeff();
  if (!(distance > 0)) return std::nullopt;

  const float strides = distance / std::clamp(distance, kShortestStride, kLongestStride);
  InputBlock inner = block.Rows(row, 1);
  const auto inward = [&](float count) {
    inner.x = Clamped(edge.rowwise() - (count / strides * near * widths).matrix().transpose());
    return statistics(inner);
  };
  const Eigen::ArrayXd between = inward(1);
  const Eigen::ArrayXd last = at_edge - between;
  const Eigen::ArrayXd before = between - inward(2);
  // The slope is the last one, or their mean if that is gentler, or 0 if they disagree. Even a
  // straight line may not go on.
  const Eigen::ArrayXd mean = (last + before) / 2;
  const Eigen::ArrayXd slope =
      (last * before > 0).select(last.min(mean).max(0) + last.max(mean).min(0), 0);
  // Bends add up like the steps of a random walk, and an error in the slope like a line.
  const float steps = strides * std::min(excess.abs().maxCoeff(), kFarthestDoubt) / distance;
  return Change{strides * slope, (std::min(steps, std::sqrt(steps)) * (last - before).abs()) +
                                     (steps * slope.abs() / 4)};
}

}  // namespace gpserve
