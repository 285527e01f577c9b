#include "core/models/structural/mean_function.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {

MeanFunction::Gp MeanFunction::Gp::Load(RecordReader saved, Index dimensions) {
  Gp gp{Predictor::Load(saved.Child("gp"), dimensions), saved.Number("prior_mean"),
        saved.Number("highest"), Extrapolation::Load(saved, dimensions)};
  RecordReader::Require(gp.predictor->outputs() == 1, "weights");
  return gp;
}

// On a logarithmic link, one row that is far too high would outweigh all the others in a total. So
// what rises above every training row is compressed, and the doubt that would swell a mean is
// limited.
Marginals MeanFunction::Gp::At(Features x) const {
  constexpr double kMostAddedVariance = 0.3;
  const InputBlock block = InputBlock::Of(x);
  const std::optional<InputBlock> edge = extrapolation.AtEdge(block);
  auto [values, variance] = predictor->At(edge ? edge->x : block.x, Variance::kEstimated);
  const auto value_at = [&](const InputBlock& row) -> Eigen::ArrayXd {
    return predictor->At(row.x, Variance::kEstimated).values.col(0);
  };
  for (Index i = 0; i < x.rows(); ++i) {
    double& value = values(i, 0);
    if (const auto change = edge ? extrapolation.Beyond(block, static_cast<size_t>(i),
                                                        values.row(i).transpose(), value_at)
                                 : std::nullopt) {
      value += change->mean[0];
      variance[i] += std::min(Square(change->sd[0]), kMostAddedVariance);
    }
    const double excess = std::max(value + (variance[i] / 2) - highest, 0.0);
    value += prior_mean + std::log1p(excess) - excess;
  }
  return {std::move(values), std::move(variance)};
}

MeanFunction MeanFunction::Load(RecordReader saved, Index dimensions) {
  return saved.Has("gp") ? MeanFunction(Gp::Load(saved, dimensions))
                         : MeanFunction(StructuralModel::Load(saved, dimensions, 1));
}

Record MeanFunction::Save() const { return gp_ ? gp_->Save() : structural_->Save(); }

Marginals MeanFunction::At(Features x, std::span<const RowContext> row_contexts) const {
  return gp_ ? gp_->At(x) : structural_->At(x, row_contexts);
}

std::vector<Loading> MeanFunction::LoadingsAt(Features row, const RowContext& row_context,
                                              double group, double noise) const {
  return gp_ ? std::vector<Loading>() : structural_->LoadingsAt(row, row_context, group, noise);
}

}  // namespace gpserve
