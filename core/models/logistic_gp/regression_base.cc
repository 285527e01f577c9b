#include "core/models/logistic_gp/regression_base.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

using Slot = Hyperparameters::Slot;

RegressionBaseFit::RegressionBaseFit(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context)
    : set_(set),
      target_(target),
      context_(context),
      likelihood_(target, set.weights, context.recipe.regression.held_rows, /*robust=*/true),
      mean_(set, likelihood_, context.job),
      mean_trainer_(set, context.recipe.regression, mean_, context),
      noise_likelihood_(set.weights) {
  // A warp must not bend within one rounding step.
  Prior knee = mean_trainer_.hyper().prior(Slot::kKnee);
  knee.low = std::max(knee.low, std::log(target.width));
  mean_trainer_.hyper().SetPrior(Slot::kKnee, knee);
}

void RegressionBaseFit::FitNoise(bool afresh) {
  const GpRecipe& recipe = context_.recipe.noise;
  noise_likelihood_.Observe(likelihood_.SquaredErrors(mean_.HeldOut()), mean_.HeldOut().variance,
                            likelihood_.noise());
  if (afresh) {
    noise_.emplace(set_, noise_likelihood_, recipe.held_rows, NoiseLikelihood::Information(),
                   context_.job);
    Hyperparameters& hyper = noise_trainer_.emplace(set_, recipe, *noise_, context_).hyper();
    // What moves the mean is likely to move the noise.
    for (Index slot = Slot::kOffsets; slot < hyper.size(); ++slot)
      hyper.Set(slot, mean_trainer_.hyper()[slot] / 2);
  }
  for (const Phase& phase : afresh ? recipe.phases : recipe.refinements)
    noise_trainer_->Learn(phase);
  noise_trainer_->Condition(recipe.most_anchors, recipe.final);
}

Vector RegressionBaseFit::Sketch(double share) {
  const Job::Stage stage(context_.job, "learning the kernel", share);
  const GpRecipe& recipe = context_.recipe.regression;
  for (const Phase& phase : recipe.phases) mean_trainer_.Learn(phase);
  mean_trainer_.Condition(2 * recipe.phases.back().resolution.anchors, {});
  FitNoise(/*afresh=*/true);
  Vector scores = likelihood_.Errors(mean_.HeldOut(), noise_->HeldOut().mean).scores;
  for (Index i = 0; i < scores.size(); ++i) scores[i] += likelihood_.warp().LogSlope(target_.y[i]);
  return scores;
}

FittedBase RegressionBaseFit::Finish() {
  const Job::Stage stage(context_.job, "fitting the mean and the noise", 0.6);
  const GpRecipe& recipe = context_.recipe.regression;
  const Resolution local = recipe.refinements.front().resolution;
  for (size_t turn = 0; turn < recipe.refinements.size(); ++turn) {
    if (turn > 0) {
      mean_trainer_.Condition(local.anchors, {}, local.local);
      // The sketch took what its anchors missed for noise, so the first turn starts that again.
      FitNoise(/*afresh=*/turn == 1);
      likelihood_.Heed(noise_->f(), mean_.HeldOut());
    }
    if (!mean_trainer_.Learn(recipe.refinements[turn])) break;
  }
  mean_trainer_.Grow(recipe.growth.first);
  if (set_.rows() > recipe.held_rows) {
    likelihood_.HeedForStreaming(Predictor::Of(noise_->ExpandMean())->At(set_.x).values);
    mean_trainer_.Stream();
  }
  FitNoise(/*afresh=*/false);
  return Export();
}

FittedBase RegressionBaseFit::Export() const {
  const Marginals& mean = mean_.HeldOut();
  const Vector log_noise = noise_->HeldOut().mean;
  const Vector noises = likelihood_.noise() * log_noise.array().exp();
  FittedBase fitted{
      {.warp = likelihood_.warp(),
       .fixed = {.scale = std::sqrt(likelihood_.Errors(mean, log_noise).factor)},
       .mean = ServingForm(mean_.Expand(), set_, noises, context_.recipe.regression, context_),
       .log_noise = Predictor::Of(noise_->ExpandMean()),
       .noise_level = likelihood_.noise()}};
  fitted.report.Include(mean_trainer_.Describe(), "centre.", 1);
  fitted.report.hyperparameters["centre.noise_sd"] = std::sqrt(likelihood_.TypicalNoise());
  fitted.report.Include(noise_trainer_->Describe(), "noise.", 1);
  for (Index i = 0; i < log_noise.size(); ++i) {
    fitted.placements.push_back(fitted.base.Combine(mean.mean(i, 0), mean.variance[i], log_noise[i],
                                                    target_.shape.support()));
  }
  return fitted;
}

}  // namespace gpserve
