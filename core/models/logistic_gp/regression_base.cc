#include "core/models/logistic_gp/regression_base.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

using Slot = Hyperparameters::Slot;

RegressionBaseFit::RegressionBaseFit(const TrainingSet& set, const NumericTarget& target,
                                     FittedBlend& trees, const OutputWarp& tree_warp,
                                     FitContext context)
    : set_(set),
      target_(target),
      trees_(trees),
      tree_warp_(tree_warp),
      recipe_(ChooseRecipe(TableShape::Of(set), context.options())),
      context_(context.With(recipe_)),
      likelihood_(target, set.weights, recipe_.regression.held_rows, /*robust=*/true),
      mean_(set, likelihood_, context.job),
      mean_trainer_(set, recipe_.regression, mean_, context_),
      noise_likelihood_(set.weights) {
  // A warp must not bend within one rounding step.
  Prior knee = mean_trainer_.hyper().prior(Slot::kKnee);
  knee.low = std::max(knee.low, std::log(target.width));
  mean_trainer_.hyper().SetPrior(Slot::kKnee, knee);
  mean_trainer_.JudgeBy([this] { return StandingOf(set_, mean_, PoolWithTrees(), recipe_.trees); });
}

void RegressionBaseFit::FitNoise(const TrainingSet& set, const Marginals& mean, double noise,
                                 bool afresh) {
  const GpRecipe& recipe = recipe_.noise;
  noise_likelihood_.Observe(likelihood_.SquaredErrors(mean), mean.variance, noise);
  if (afresh) {
    noise_.emplace(set, noise_likelihood_, recipe.held_rows, NoiseLikelihood::Information(),
                   context_.job);
    Hyperparameters& hyper = noise_trainer_.emplace(set, recipe, *noise_, context_).hyper();
    // What moves the mean is likely to move the noise.
    const Hyperparameters& of_mean = mean_trainer_.hyper();
    for (Index slot = Slot::kOffsets; slot < of_mean.size(); ++slot)
      hyper.Set(slot, of_mean[slot] / 2);
  }
  for (const Phase& phase : afresh ? recipe.phases : recipe.refinements)
    noise_trainer_->Learn(phase);
  noise_trainer_->Condition(recipe.most_anchors, recipe.final);
}

Vector RegressionBaseFit::Sketch(double share) {
  const Job::Stage stage(context_.job, "learning the kernel", share);
  const GpRecipe& recipe = context_.recipe.regression;

  mean_trainer_.Learn(/*share=*/1.0);
  mean_trainer_.Condition(2 * recipe.phases.back().resolution.anchors, {});
  FitOwnNoise(/*afresh=*/true);
  const std::optional<FittedPool> pooled = PoolWithTrees();
  Vector scores =
      likelihood_.Errors(pooled ? pooled->held_out : mean_.HeldOut(), noise_->HeldOut().mean)
          .scores;
  for (Index i = 0; i < scores.size(); ++i) scores[i] += likelihood_.warp().LogSlope(target_.y[i]);
  return scores;
}

Matrix RegressionBaseFit::Latents(const Matrix& centres) const {
  const BaseDensity warps{.warp = likelihood_.warp(), .tree_warp = tree_warp_};
  return warps.Rewarped(centres.topRows(mean_.process().rows()));
}

std::optional<FittedPool> RegressionBaseFit::PoolWithTrees() const {
  if (trees_.served.empty()) return std::nullopt;
  return FitPool(set_, mean_, Latents(trees_.held_out), recipe_.trees);
}

FittedBase RegressionBaseFit::Finish(const TrainingSet& whole, FitContext outer) {
  const Job::Stage stage(context_.job, "fitting the mean and the noise", 0.6);
  const GpRecipe& recipe = context_.recipe.regression;
  const Resolution local = recipe.refinements.front().resolution;
  for (size_t turn = 0; turn < recipe.refinements.size(); ++turn) {
    if (turn > 0 && !recipe.refinements[turn].keeps_noise) {
      mean_trainer_.Condition(local.anchors, {}, local.local);
      // The sketch took what its anchors missed for noise, so the first turn starts that again.
      FitOwnNoise(/*afresh=*/turn == 1);
      likelihood_.Reweight(noise_->f(), mean_.HeldOut());
    }
    if (!mean_trainer_.Learn(recipe.refinements[turn])) break;
  }
  mean_trainer_.Grow(recipe.growth.first);
  if (set_.rows() > recipe.held_rows) {
    const std::shared_ptr<const Predictor> noise = Predictor::Of(noise_->ExpandMean());
    Vector log_noises(set_.rows());
    ForBlocks(context_.job, set_.rows(), /*block=*/4096, [&](Index first, Index count) {
      log_noises.segment(first, count) = noise->At(set_.x.middleRows(first, count)).values;
    });
    likelihood_.UseStreamedNoise(std::move(log_noises));
    mean_trainer_.Stream();
  }
  TryProjection(
      whole, mean_, [this](const Matrix& centres) { return Latents(centres); }, outer, trees_);
  const std::optional<FittedPool> pooled = PoolWithTrees();
  if (!pooled) {
    FitOwnNoise(/*afresh=*/false);
    return Export(mean_.HeldOut(), likelihood_.noise());
  }
  scored_set_ = std::make_shared<TrainingSet>(set_.WithOneMore(trees_.held_out.col(0)));
  const double noise = pooled->pool.variance_factor * likelihood_.noise();
  FitNoise(*scored_set_, pooled->held_out, noise, /*afresh=*/true);
  FittedBase fitted = Export(pooled->held_out, noise);
  fitted.base.pool = pooled->pool;

  fitted.base.tree_warp = tree_warp_;
  fitted.tree_share = pooled->tree_share;
  return fitted;
}

FittedBase RegressionBaseFit::Export(const Marginals& mean, double noise) const {
  const Vector log_noise = noise_->HeldOut().mean;
  const Vector noises =
      (likelihood_.noise() * log_noise.array().exp()) + likelihood_.Rounding().array();
  const double factor =
      likelihood_.Errors(mean, log_noise.array() + std::log(noise / likelihood_.noise())).factor;
  FittedBase fitted{
      {.warp = likelihood_.warp(),
       .fixed = {.scale = std::sqrt(factor)},
       .mean = ServingForm(mean_.Expand(), set_, noises, recipe_.regression, context_),
       .log_noise = Predictor::Of(noise_->ExpandMean()),
       .noise_level = noise,
       .seen = Interval{target_.sample.minimum(), target_.sample.maximum()}}};
  fitted.scored_set = scored_set_;
  Report centre = mean_trainer_.Describe();
  if (scored_set_) centre.relevance.conservativeResizeLike(Vector::Zero(scored_set_->dimensions()));
  fitted.report.Include(centre, "centre.", 1);
  fitted.report.hyperparameters["centre.noise_sd"] = std::sqrt(likelihood_.TypicalNoise());
  fitted.report.Include(noise_trainer_->Describe(), "noise.", 1);
  for (Index i = 0; i < log_noise.size(); ++i) {
    fitted.placements.push_back(fitted.base.Combine(mean.mean(i, 0), mean.variance[i], log_noise[i],
                                                    target_.shape.support()));
  }
  return fitted;
}

}  // namespace gpserve
