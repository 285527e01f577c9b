#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/predict/extrapolation.h"
#include "core/process/predictor.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// What gives a likelihood its one latent value at each row: a structural model, or a GP.
class MeanFunction {
 public:
  struct Gp {
    static Gp Load(RecordReader saved, Index dimensions);
    Record Save() const {
      return RecordOf("gp", predictor, "prior_mean", prior_mean, "highest", highest,
                      "extrapolation", extrapolation);
    }

    Marginals At(Features x) const;

    std::shared_ptr<const Predictor> predictor;
    double prior_mean = 0;
    double highest = 0;  // of the predictor's values at the training rows
    // On the latent scale, so that a mean stays proportional to its exposure.
    Extrapolation extrapolation;
  };

  explicit MeanFunction(StructuralModel model)
      : structural_(std::make_shared<StructuralModel>(std::move(model))) {}
  explicit MeanFunction(Gp gp) : gp_(std::make_shared<Gp>(std::move(gp))) {}
  static MeanFunction Load(RecordReader saved, Index dimensions);
  Record Save() const;

  // These are as a StructuralModel's. A GP ignores the contexts, and has no loadings.
  Marginals At(Features x, std::span<const RowContext> row_contexts) const;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  double noise) const;

 private:
  // It has one of these.
  std::shared_ptr<const StructuralModel> structural_;
  std::shared_ptr<const Gp> gp_;
};

}  // namespace gpserve
