#pragma once

#include <vector>

#include "core/inference/laplace.h"
#include "core/inference/mcmc/sampler.h"
#include "core/likelihood/logistic_density.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/models/logistic_gp/regression_base.h"

namespace gpserve {

struct FittedLogisticGp {
  LogisticGp part;
  Report report;
};

// Fits a logistic GP on a given base.
class LogisticGpFit {
 public:
  // `family` is the base's: Student, normal or uniform.
  LogisticGpFit(const TrainingSet& set, const NumericTarget& target, FittedBase base, Base family,
                FitContext context);

  // Learns the hyperparameters on the first rows and a few anchors. It gives up, and returns false,
  // if `promising` does not like the held-out scores of an early phase.
  bool Learn(double share, const std::function<bool(const Vector&)>& promising = {});
  const Vector& HeldOutScores() const { return laplace_.HeldOutScores(); }
  FittedLogisticGp Finish();

 private:
  // Scores rows by the very curves that would be served.
  class ServedLikelihood final : public LogisticDensityLikelihood {
   public:
    explicit ServedLikelihood(const LogisticGpFit& fit);
    Vector Scores(const Marginals& held_out) const override;

   private:
    const LogisticGpFit& fit_;
  };

  bool plain() const { return set_.dimensions() == 0; }
  GridRows PlaceRows() const;
  void ShrinkMeans();
  void ChooseStart();
  void ChooseCosines();
  void ShrinkBasis();
  Report Sample(std::vector<ShapePosterior>& members);
  // Adds a member for Laplace's fit, or for draws of its weights.
  void Export(const std::vector<Matrix>& draws, double weight, Report& report,
              std::vector<ShapePosterior>& members) const;
  std::vector<Matrix> WithMonotoneTails(const std::vector<Matrix>& draws) const;

  const TrainingSet& set_;
  const NumericTarget& target_;
  FittedBase base_;
  Base family_;
  FitContext context_;
  const GpRecipe& recipe_;

  WarpedGrid grid_;
  std::optional<MeanShrinkage> shrinkage_;
  ServedLikelihood likelihood_;
  Laplace laplace_;
  Trainer trainer_;
};

// From the posterior of a logistic GP's weights to the form that serves.

ShapePosterior ExportMode(const Laplace& laplace, const LogisticDensityLikelihood& likelihood);
// The draws are of the same weights as Laplace's.
ShapePosterior ExportDraws(const std::vector<Matrix>& draws, const Laplace& laplace,
                           const LogisticDensityLikelihood& likelihood);
// With predictors, each visit of the chains has a basis of its own.
std::vector<ShapePosterior> ExportVisits(const Samples& samples, const FloatMatrix& anchors,
                                         const LogisticDensityLikelihood& likelihood);

// In opposite pairs.
std::vector<Matrix> DrawFrom(const Laplace& laplace, size_t count, Random& random);
// Without predictors the hyperparameters only scale the weights, so every draw can be written as
// weights at their mean. They are shuffled, so that the first few are a fair sample.
std::vector<Matrix> PlainDraws(const Samples& samples, const Likelihood& likelihood);

}  // namespace gpserve
