#include "core/structure/mean_function.h"

namespace gpserve {

MeanFunction MeanFunction::Load(RecordReader saved, Index dimensions) {
  if (!saved.Has("gp")) return MeanFunction(StructuralModel::Load(saved, dimensions, 1));
  MeanFunction loaded(Predictor::Load(saved.Child("gp"), dimensions), saved.Number("prior_mean"));
  RecordReader::Require(loaded.gp_->outputs() == 1, "weights");
  return loaded;
}

Record MeanFunction::Save() const {
  return structural_ ? structural_->Save() : RecordOf("gp", gp_, "prior_mean", prior_mean_);
}

Marginals MeanFunction::At(Features x, std::span<const RowContext> row_contexts) const {
  if (structural_) return structural_->At(x, row_contexts);
  auto [values, variance] = gp_->At(x, Variance::kEstimated);
  return {values.array() + prior_mean_, std::move(variance)};
}

std::vector<Loading> MeanFunction::LoadingsAt(Features row, const RowContext& row_context,
                                              double group, double noise) const {
  return structural_ ? structural_->LoadingsAt(row, row_context, group, noise)
                     : std::vector<Loading>();
}

}  // namespace gpserve
