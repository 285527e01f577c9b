#pragma once

#include <optional>
#include <vector>

#include "core/models/logistic_gp/base_density.h"
#include "core/models/logistic_gp/noise_fit.h"

namespace gpserve {

// A base, and where it puts the training rows.
struct FittedBase {
  BaseDensity base;
  // Each row of the head is placed without its own target, or the errors would look too small. A
  // base that ignores the predictors has none.
  std::vector<Placement> placements = {};
  Report report = {};

  const Placement& placement(Index row) const {
    return placements.empty() ? base.fixed : placements[static_cast<size_t>(row)];
  }
};

// The base whose centre and scale are GPs. A rough fit comes first, so that the caller can see
// whether the rest is worth its cost.
class RegressionBaseFit {
 public:
  RegressionBaseFit(const TrainingSet& set, const NumericTarget& target, FitContext context);

  // Returns the held-out scores of the Student-t alone.
  Vector Sketch();
  FittedBase Finish();

 private:
  void LearnNoiseAfresh();
  void RefitNoise();
  void HeedNoise();

  void LearnLocally();
  StudentErrors Errors(const Vector& log_noise) const;
  Vector HeldOut(const StudentErrors& errors) const;
  FittedBase Export() const;

  const TrainingSet& set_;
  const NumericTarget& target_;
  FitContext context_;
  CentreFit centre_;
  std::optional<NoiseFit> noise_;
};

}  // namespace gpserve
