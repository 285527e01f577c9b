#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/models/classifier/classifier.h"
#include "core/stack/pooling.h"
#include "core/structure/structural_fit.h"
#include "core/train/trainer.h"
#include "core/train/tree_training.h"

namespace gpserve {
namespace {

struct Calibration {
  double temperature = 1;
  Vector scores;  // held out
};

// The shared site precision makes softmax too timid or too bold; one temperature mends that.
Calibration Calibrate(const TrainingSet& set, const Likelihood& likelihood,
                      const Marginals& unsharpened, double amplitude) {
  if (likelihood.functions() == 1) return {1, likelihood.Scores(unsharpened)};
  const double prior_variance = Square(amplitude);
  const auto scores = [&](double temperature) {
    Marginals held_out = unsharpened;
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
  const double best = boost::math::tools::brent_find_minima(loss, 0.5, 8.0, /*bits=*/8).first;
  return {best, scores(best)};
}

FittedClassifier FitByMcmc(const TrainingSet& set, const ClassLikelihood& likelihood,
                           const ExpectationPropagation& guide, Trainer& trainer,
                           FitContext context) {
  const StoppingRule strict = context.recipe.classifier.strict;
  const SamplingRecipe& sampling = context.recipe.sampling;
  trainer.TakeRows();
  Shrink(sampling.anchors, sampling.smaller_anchors, sampling.bearable_loss, [&](Index anchors) {
    trainer.Condition(anchors, strict);
    return trainer.HeldOutScore();
  });
  trainer.Evaluate(strict);
  FittedClassifier fitted = SampleClassifier(likelihood, guide, trainer.hyper(), set, context);
  trainer.Condition(strict);
  fitted.report.held_out =
      Calibrate(set, likelihood, guide.HeldOut(), guide.process().covariance().amplitude).scores;
  fitted.report.log_evidence = guide.LogEvidenceForEachRow() * set.weights.sum();
  fitted.report.recipe = trainer.Describe().recipe;
  return fitted;
}

// A GP of some of the features, beside any trees.
class GpFit {
 public:
  // It learns the kernel, in this share of the job's stage. With no features named, it selects them
  // all.
  GpFit(const TrainingSet& all, std::vector<Index> selected, const ClassLikelihood& likelihood,
        FittedBlend& trees, double share, FitContext outer)
      : selected_(all, std::move(selected)),
        likelihood_(likelihood),
        trees_(trees),
        recipe_(
            ChooseRecipe(TableShape::Of(set(), likelihood.frequencies().size()), outer.options())),
        outer_(outer),
        context_(outer.With(recipe_)),
        inference_(
            set(), likelihood,
            recipe_.options.inference == Inference::kLaplace ? Cavity::kPoint : Cavity::kGaussian,
            outer.job),
        trainer_(set(), recipe_.classifier, inference_, context_) {
    trainer_.JudgeBy([this] { return Standing(); });

    trainer_.Learn(share);
  }

  Trainer::Standing Standing() const {
    return StandingOf(set(), inference_, PoolWithTrees(), recipe_.trees);
  }

  FittedClassifier Finish() {
    if (recipe_.options.inference == Inference::kMcmc)
      return FitByMcmc(set(), likelihood_, inference_, trainer_, context_);
    std::vector<Classifier::Member> members;
    const Vector noise =
        Vector::Constant(recipe_.classifier.held_rows, 1 / likelihood_.flattening());
    std::optional<FittedPool> pooled;
    Report report = trainer_.Finish([&](double weight, Report& of_all) {
      TryProjection(
          selected_.whole(), inference_, [this](const Matrix& logits) { return Latents(logits); },
          outer_, trees_);
      pooled = PoolWithTrees();
      const auto [temperature, scores] = Calibrate(
          set(), likelihood_, pooled ? pooled->held_out : inference_.HeldOut(), amplitude());
      members.push_back(
          {weight, ServingForm(inference_.Expand(), set(), noise, recipe_.classifier, context_),
           inference_.prior_mean(), temperature});
      if (pooled) members.back().pool = pooled->pool;
      of_all.MixInScores(scores, weight);
    });
    selected_.Widen(report);
    if (pooled) ReportTrees(trees_, pooled->tree_share, recipe_, report);
    Classifier classifier(recipe_.options.link, likelihood_.frequencies(), std::move(members));
    classifier.Select({selected_.features(), pooled ? trees_.served : Blend()});
    return {std::move(classifier), std::move(report)};
  }

 private:
  using Cavity = ExpectationPropagation::Cavity;

  const TrainingSet& set() const { return selected_.set(); }
  double amplitude() const { return inference_.process().covariance().amplitude; }

  Matrix Latents(const Matrix& logits) const {
    const Vector& variances = inference_.HeldOut().variance;
    return likelihood_.link().MeansOf(logits.topRows(variances.size()), variances);
  }

  std::optional<FittedPool> PoolWithTrees() const {
    if (trees_.served.empty()) return std::nullopt;
    return FitPool(set(), inference_, Latents(trees_.held_out), recipe_.trees);
  }

  const NarrowedSet selected_;
  const ClassLikelihood& likelihood_;
  FittedBlend& trees_;
  const Recipe recipe_;
  FitContext outer_;
  FitContext context_;
  ExpectationPropagation inference_;
  Trainer trainer_;
};

// A GP of all the features, or of the few that trees find, whichever does better beside those
// trees.
FittedClassifier FitWithTrees(const TrainingSet& set, const ClassLikelihood& likelihood,
                              FitContext context) {
  const Index classes = likelihood.frequencies().size();
  FittedBlend trees = FittedBlend::Grow(set, set.targets, classes, context);
  const std::vector<Index> few = FewFeatures(set, classes, trees, context.recipe);
  if (few.empty()) return GpFit(set, {}, likelihood, trees, /*share=*/0.4, context).Finish();

  GpFit screened(set, few, likelihood, trees, /*share=*/0.2, context);
  if (!context.job.CanAfford(0)) return screened.Finish();
  GpFit all(set, {}, likelihood, trees, /*share=*/0.4, context);
  // Each feature was chosen with the held-out rows in view, whereas a classifier's prior holds many
  // length scales together.
  const double optimism = context.recipe.trees.nats_for_each_feature *
                          static_cast<double>(few.size()) / set.weights.sum();
  return (screened.Standing().score - optimism > all.Standing().score ? screened : all).Finish();
}

FittedClassifier FitStructurally(const TrainingSet& set, const ClassLikelihood& likelihood,
                                 Engine engine, FitContext context) {
  auto [model, held_out, report] = FitStructure({.set = set,
                                                 .likelihood = likelihood,
                                                 .classes = likelihood.frequencies().size(),
                                                 .start = likelihood.PriorMean(1),
                                                 .engine = engine},
                                                context);
  auto [temperature, scores] = Calibrate(set, likelihood, held_out, /*amplitude=*/INFINITY);
  report.held_out = std::move(scores);
  Classifier classifier(context.options().link, likelihood.frequencies(), {});
  classifier.Use({std::move(model), temperature});
  return {std::move(classifier), std::move(report)};
}

}  // namespace

FittedClassifier FitClassifier(const TrainingSet& set, Index classes, const FitOptions& options,
                               FitContext outer, Engine engine, const Vector& offsets) {
  const Eigen::VectorXi labels = set.targets.cast<int>();
  Vector counts = Vector::Zero(classes);
  for (Index i = 0; i < set.rows(); ++i) counts[labels[i]] += set.weights[i];
  // A fold may lack a class. Half a row stands in for it, and for a class's only row when that is
  // left out.
  const double half_row = set.weights.sum() / set.counts.sum() / 2;
  counts = (counts.array() > 0).select(counts, half_row);
  const Vector frequencies = counts / counts.sum();
  if (engine == Engine::kBaseline || (set.dimensions() == 0 && engine == Engine::kGp)) {
    const Eigen::ArrayXd own =
        Vector(SumOverClusters(set.clusters, set.weights.cwiseQuotient(set.counts.cwiseMax(1))));
    return {Classifier(options.link, frequencies, {}),
            {.held_out = ((counts(labels).array() - own).max(half_row) /
                          (counts.sum() - own).max(2 * half_row))
                             .log(),
             .log_evidence = counts.dot(frequencies.array().log().matrix())}};
  }
  const Recipe recipe = ChooseRecipe(TableShape::Of(set, classes), options);
  const ClassLikelihood likelihood(options.link, labels, set.weights, frequencies, offsets);
  return engine == Engine::kGp ? FitWithTrees(set, likelihood, outer.With(recipe))
                               : FitStructurally(set, likelihood, engine, outer.With(recipe));
}

}  // namespace gpserve
