#pragma once

#include <utility>
#include <vector>

#include "core/distribution/numeric_target.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/predict/density_estimator.h"
#include "core/train/recipe.h"

namespace gpserve {

// A mixture of logistic GPs on different bases.
class LogisticGpMixture final : public CurveEstimator {
 public:
  static constexpr const char* kName = "logistic";

  LogisticGpMixture(std::vector<LogisticGp> parts, std::vector<double> weights)
      : parts_(std::move(parts)), weights_(std::move(weights)) {}
  LogisticGpMixture(RecordReader saved, Index dimensions);

  Record Save() const override;

 private:
  std::vector<Curve> Curves(Features x, Support support) const override;
  std::vector<Curve> CurveDraws(Features row, Index count, Support support) const override;

  template <typename CurvesOfPart>
  std::vector<Curve> MixParts(const CurvesOfPart& curves_of) const;

  std::vector<LogisticGp> parts_;
  std::vector<double> weights_;
};

FittedEstimator FitLogisticGpMixture(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context);

}  // namespace gpserve
