#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/process/predictor.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// What gives a likelihood its one latent value at each row: a structural model, or a GP.
class MeanFunction {
 public:
  explicit MeanFunction(StructuralModel model) : structural_(std::move(model)) {}
  MeanFunction(std::shared_ptr<const Predictor> gp, double prior_mean)
      : gp_(std::move(gp)), prior_mean_(prior_mean) {}
  static MeanFunction Load(RecordReader saved, Index dimensions);
  Record Save() const;

  // These are as a StructuralModel's. A GP ignores the contexts, and has no loadings.
  Marginals At(Features x, std::span<const RowContext> row_contexts) const;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  double noise) const;

 private:
  std::optional<StructuralModel> structural_;
  std::shared_ptr<const Predictor> gp_;
  double prior_mean_ = 0;
};

}  // namespace gpserve
