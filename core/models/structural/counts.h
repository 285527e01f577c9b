#pragma once

#include <utility>

#include "core/distribution/count_spread.h"
#include "core/models/structural/mean_function.h"
#include "core/predict/density_estimator.h"

namespace gpserve {

// Counts whose log mean is that of their exposure, plus a log rate, plus a mean function.
class Counts final : public DensityEstimator {
 public:
  static constexpr const char* kName = "counts";

  Counts(MeanFunction model, double log_rate, CountSpread spread)
      : model_(std::move(model)), log_rate_(log_rate), spread_(spread) {}
  Counts(RecordReader saved, Index dimensions)
      : Counts(MeanFunction::Load(saved.Child("model"), dimensions), saved.Number("log_rate"),
               CountSpread::Load(saved.Child("spread"))) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override;
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  const TargetShape& shape) const override;
  Record Save() const override {
    return RecordOf("law", std::string(kName), "model", model_, "log_rate", log_rate_, "spread",
                    spread_);
  }

 private:
  MeanFunction model_;
  double log_rate_;
  CountSpread spread_;
};

// The targets must be whole numbers from 0 up. The report is in their own units.
FittedEstimator FitCounts(const TrainingSet& set, Engine engine, FitContext context);

}  // namespace gpserve
