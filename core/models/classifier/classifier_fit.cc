#include "core/models/classifier/classifier_fit.h"

#include <boost/math/tools/minima.hpp>

#include "core/math/special.h"
#include "core/train/serving_form.h"

namespace gpserve {
namespace {

struct Calibration {
  double temperature = 1;
  Vector scores;  // held out
};

// The shared site precision makes softmax too timid or too bold; one temperature mends that.
Calibration Calibrate(const TrainingSet& set, const Likelihood& likelihood,
                      const Approximation& fit) {
  if (likelihood.functions() == 1) return {1, fit.HeldOutScores()};
  const double prior_variance = Square(fit.process().covariance().amplitude());
  const auto scores = [&](double temperature) {
    Marginals held_out = fit.HeldOut();
    for (Index i = 0; i < held_out.variance.size(); ++i) {
      held_out.mean.row(i) *=
          Classifier::Sharpening(temperature, held_out.variance[i], prior_variance);
    }
    return likelihood.At(0, std::move(held_out)).value;
  };
  const auto loss = [&](double temperature) {
    const double prior = Square(std::log(temperature) / 0.5) / 2;
    return (prior / set.weights.sum()) - set.Mean(scores(temperature));
  };
  const double best = boost::math::tools::brent_find_minima(loss, 0.5, 3.0, /*bits=*/8).first;
  return {best, scores(best)};
}

FittedClassifier FitByMcmc(const TrainingSet& set, const ClassLikelihood& likelihood,
                           const ExpectationPropagation& guide, Trainer& trainer,
                           FitContext context) {
  const Effort strict = context.recipe.classifier.strict;
  const SamplingRecipe& sampling = context.recipe.sampling;
  trainer.TakeRows();
  Shrink(sampling.anchors, sampling.smaller_anchors, sampling.bearable_loss, [&](Index anchors) {
    trainer.Condition(anchors, strict);
    return trainer.HeldOutScore();
  });
  trainer.Evaluate(strict);
  FittedClassifier fitted = SampleClassifier(likelihood, guide, trainer.hyper(), set, context);
  trainer.Condition(strict);
  fitted.report.held_out = Calibrate(set, likelihood, guide).scores;
  fitted.report.log_evidence = trainer.Describe().log_evidence;
  fitted.report.recipe = trainer.Describe().recipe;
  return fitted;
}

}  // namespace

FittedClassifier FitClassifier(const TrainingSet& set, Eigen::VectorXi labels, Index classes,
                               FitContext context) {
  const FitOptions& options = context.options();
  Vector counts = Vector::Zero(classes);
  for (Index i = 0; i < set.rows(); ++i) counts[labels[i]] += set.weights[i];
  const Vector frequencies = counts / counts.sum();
  if (set.dimensions() == 0) {
    const Vector scores = frequencies(labels).array().log();
    return {Classifier(options.link, frequencies, {}),
            {.held_out = scores, .log_evidence = set.weights.dot(scores)}};
  }

  using Cavity = ExpectationPropagation::Cavity;
  const GpRecipe& recipe = context.recipe.classifier;
  const ClassLikelihood likelihood(options.link, std::move(labels), set.weights, frequencies);
  ExpectationPropagation inference(
      set, likelihood,
      options.inference == Inference::kLaplace ? Cavity::kPoint : Cavity::kGaussian, context.job);
  Trainer trainer(set, recipe, inference, context);
  trainer.Learn(/*share=*/0.4);
  if (options.inference == Inference::kMcmc)
    return FitByMcmc(set, likelihood, inference, trainer, context);

  std::vector<Classifier::Member> members;
  const Vector noise = Vector::Constant(recipe.held_rows, 1 / likelihood.flattening());
  Report report = trainer.Finish([&](double weight, Report& of_all) {
    const auto [temperature, scores] = Calibrate(set, likelihood, inference);
    members.push_back({weight, ServingForm(inference.Expand(), set, noise, recipe, context),
                       inference.prior_mean(), temperature});
    of_all.MixInScores(scores, weight);
  });
  return {Classifier(options.link, frequencies, std::move(members)), std::move(report)};
}

}  // namespace gpserve
