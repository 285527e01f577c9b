#pragma once

#include <optional>
#include <vector>

#include "core/inference/exact.h"
#include "core/models/logistic_gp/base_density.h"
#include "core/stack/pooling.h"
#include "core/train/trainer.h"
#include "core/train/tree_training.h"

namespace gpserve {

// A base, and where it puts the training rows.
struct FittedBase {
  BaseDensity base;
  // Each row that is held is placed without its own target, or the errors would look too small. A
  // base that ignores the predictors has none.
  std::vector<Placement> placements = {};
  Report report = {};
  // With trees, the rows as the noise saw them and the shape must: with their held-out score as a
  // last feature.
  std::shared_ptr<const TrainingSet> scored_set = {};
  double tree_share = 0;

  const Placement& placement(Index row) const {
    return placements.empty() ? base.fixed : placements[static_cast<size_t>(row)];
  }
};

// A heteroscedastic GP: one for the mean, and one for the log of the noise, which is fitted to the
// first's leave-one-out errors. A rough fit comes first, so that the caller can see whether the
// rest is worth its cost.
class RegressionBaseFit {
 public:
  RegressionBaseFit(const TrainingSet& set, const NumericTarget& target, FittedBlend& trees,
                    const OutputWarp& tree_warp, FitContext context);

  // Returns the held-out scores of the Student-t alone.
  Vector Sketch(double share);

  // Scorers learn from `whole`, which has all the features, in its context.
  FittedBase Finish(const TrainingSet& whole, FitContext outer);

 private:
  void FitNoise(const TrainingSet& set, const Marginals& mean, double noise, bool afresh);
  void FitOwnNoise(bool afresh) { FitNoise(set_, mean_.HeldOut(), likelihood_.noise(), afresh); }
  Matrix Latents(const Matrix& centres) const;
  std::optional<FittedPool> PoolWithTrees() const;
  FittedBase Export(const Marginals& mean, double noise) const;

  const TrainingSet& set_;
  const NumericTarget& target_;
  FittedBlend& trees_;
  OutputWarp tree_warp_;
  const Recipe recipe_;
  FitContext context_;
  std::shared_ptr<const TrainingSet> scored_set_;

  GaussianLikelihood likelihood_;
  ExactInference mean_;
  Trainer mean_trainer_;

  NoiseLikelihood noise_likelihood_;
  std::optional<FisherScoring> noise_;
  std::optional<Trainer> noise_trainer_;
};

}  // namespace gpserve
