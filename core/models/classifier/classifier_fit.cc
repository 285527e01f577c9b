#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <utility>

#include "core/inference/mcmc/sampler.h"
#include "core/math/special.h"
#include "core/models/classifier/classifier.h"
#include "core/structure/structural_fit.h"
#include "core/train/guidance.h"
#include "core/train/pooling.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

// Orthonormal rows that span what the link can see. Softmax ignores the sum of its functions, so
// nothing is gained by sampling that.
Matrix Contrasts(Index functions) {
  if (functions == 1) return Matrix::Ones(1, 1);
  Matrix contrasts = Matrix::Zero(functions - 1, functions);
  for (Index i = 0; i < contrasts.rows(); ++i) {
    contrasts.row(i).head(i + 1).setOnes();
    contrasts(i, i + 1) = -static_cast<double>(i + 1);
  }
  return contrasts.rowwise().normalized();
}

Vector PriorMean(const ClassLikelihood& likelihood, double log_amplitude) {
  return likelihood.PriorMean(std::exp(2 * log_amplitude));
}

class ContrastLikelihood final : public Likelihood {
 public:
  explicit ContrastLikelihood(const ClassLikelihood& classes)
      : classes_(classes), contrasts_(Contrasts(classes.functions())) {}

  const Matrix& contrasts() const { return contrasts_; }
  const Vector& weights() const override { return classes_.weights(); }
  Index functions() const override { return contrasts_.rows(); }

  Derivatives At(Index first, Marginals f) const override {
    Derivatives at = classes_.At(first, {f.mean * contrasts_, std::move(f.variance)});
    at.gradient = at.gradient * contrasts_.transpose();
    return at;
  }

  // A trajectory needs the true slope of the prior mean, where EP makes do with an estimate.
  Outputs OutputsAt(const Hyperparameters& hyper) const override {
    constexpr double kNudge = 1e-4;
    const double amplitude = std::log(hyper.covariance().amplitude());
    Outputs outputs = Likelihood::OutputsAt(hyper);
    outputs.offset = contrasts_ * PriorMean(classes_, amplitude);
    outputs.offset_slope =
        ((contrasts_ * PriorMean(classes_, amplitude + kNudge)) - outputs.offset) / kNudge;
    return outputs;
  }

 private:
  const ClassLikelihood& classes_;
  Matrix contrasts_;
};

Classifier::Member MemberOf(const Visit& visit, const ClassLikelihood& likelihood,
                            const Matrix& contrasts, const FloatMatrix& anchors) {
  const Covariance covariance = visit.hyper.covariance();
  std::vector<Matrix> draws = visit.draws;
  for (Matrix& draw : draws) draw = draw * contrasts;
  // The variance that the basis misses takes far rows back to the prior. The chains did without it,
  // so the temperature undoes its flattening at a typical row.
  const double explained = std::max(1 - (visit.missed / Square(covariance.amplitude())), 0.1);
  const double flattening = std::sqrt(1 + (likelihood.flattening() * visit.missed));
  return {.predictor = Predictor::OfDraws(covariance, anchors, SideBySide(draws)),
          .prior_mean = PriorMean(likelihood, std::log(covariance.amplitude())),
          .temperature = 1 + ((flattening - 1) / explained)};
}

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
  fitted.report.held_out =
      Calibrate(set, likelihood, guide.HeldOut(), guide.process().covariance().amplitude()).scores;
  fitted.report.log_evidence = guide.LogEvidenceForEachRow() * set.weights.sum();
  fitted.report.recipe = trainer.Describe().recipe;
  return fitted;
}

// A GP of some of the features, beside any trees.
class GpFit {
 public:
  // It learns the kernel, in this share of the job's stage. With no features named, it heeds them
  // all.
  GpFit(const TrainingSet& all, std::vector<Index> heeded, const ClassLikelihood& likelihood,
        const Boosted& trees, double share, FitContext outer)
      : heeded_(all, std::move(heeded)),
        likelihood_(likelihood),
        trees_(trees),
        recipe_(
            ChooseRecipe(TableShape::Of(set(), likelihood.frequencies().size()), outer.options())),
        context_(outer.With(recipe_)),
        inference_(
            set(), likelihood,
            recipe_.options.inference == Inference::kLaplace ? Cavity::kPoint : Cavity::kGaussian,
            outer.job),
        trainer_(set(), recipe_.classifier, inference_, context_) {
    trainer_.Learn(share);
    trainer_.JudgeBy([this] { return Score(); });
  }

  double Score() const { return ScoreOf(set(), inference_, PoolWithTrees()); }

  FittedClassifier Finish() {
    if (recipe_.options.inference == Inference::kMcmc)
      return FitByMcmc(set(), likelihood_, inference_, trainer_, context_);
    std::vector<Classifier::Member> members;
    const Vector noise =
        Vector::Constant(recipe_.classifier.held_rows, 1 / likelihood_.flattening());
    std::optional<FittedPool> pooled;
    Report report = trainer_.Finish([&](double weight, Report& of_all) {
      pooled = PoolWithTrees();
      const auto [temperature, scores] = Calibrate(
          set(), likelihood_, pooled ? pooled->held_out : inference_.HeldOut(), amplitude());
      members.push_back(
          {weight, ServingForm(inference_.Expand(), set(), noise, recipe_.classifier, context_),
           inference_.prior_mean(), temperature});
      if (pooled) members.back().pool = pooled->pool;
      of_all.MixInScores(scores, weight);
    });
    heeded_.Widen(report);
    if (pooled) ReportTrees(trees_, pooled->tree_share, recipe_, report);
    Classifier classifier(recipe_.options.link, likelihood_.frequencies(), std::move(members));
    classifier.Follow({heeded_.features(), pooled ? trees_.forest : nullptr});
    return {std::move(classifier), std::move(report)};
  }

 private:
  using Cavity = ExpectationPropagation::Cavity;

  const TrainingSet& set() const { return heeded_.set(); }
  double amplitude() const { return inference_.process().covariance().amplitude(); }

  std::optional<FittedPool> PoolWithTrees() const {
    if (!trees_.forest) return std::nullopt;
    const Marginals& alone = inference_.HeldOut();
    const Matrix scores =
        likelihood_.link().MeansOf(trees_.held_out.topRows(alone.variance.size()), alone.variance);
    return FitPool(set(), inference_, scores, recipe_.trees);
  }

  const NarrowedSet heeded_;
  const ClassLikelihood& likelihood_;
  const Boosted& trees_;
  const Recipe recipe_;
  FitContext context_;
  ExpectationPropagation inference_;
  Trainer trainer_;
};

// A GP of all the features, or of the few that trees find, whichever does better beside those
// trees.
FittedClassifier FitWithTrees(const TrainingSet& set, const ClassLikelihood& likelihood,
                              FitContext context) {
  const Index classes = likelihood.frequencies().size();
  const Boosted trees = GrowTrees(set, set.targets, classes, context);
  const std::vector<Index> few = FewFeatures(set, classes, trees, context.recipe);
  if (few.empty()) return GpFit(set, {}, likelihood, trees, /*share=*/0.4, context).Finish();

  GpFit screened(set, few, likelihood, trees, /*share=*/0.2, context);
  if (!context.job.CanAfford(0)) return screened.Finish();
  GpFit all(set, {}, likelihood, trees, /*share=*/0.4, context);
  // Each feature was chosen with the held-out rows in view, whereas a classifier's prior holds many
  // length scales together.
  const double optimism = context.recipe.trees.nats_for_each_feature *
                          static_cast<double>(few.size()) / set.weights.sum();
  return (screened.Score() - optimism > all.Score() ? screened : all).Finish();
}

FittedClassifier FitStructurally(const TrainingSet& set, const ClassLikelihood& likelihood,
                                 FitContext context) {
  auto [model, held_out, report] = FitStructure({.set = set,
                                                 .likelihood = likelihood,
                                                 .classes = likelihood.frequencies().size(),
                                                 .start = likelihood.PriorMean(1)},
                                                context);
  auto [temperature, scores] = Calibrate(set, likelihood, held_out, /*amplitude=*/INFINITY);
  report.held_out = std::move(scores);
  Classifier classifier(context.options().link, likelihood.frequencies(), {});
  classifier.Use({std::move(model), temperature});
  return {std::move(classifier), std::move(report)};
}

}  // namespace

FittedClassifier SampleClassifier(const ClassLikelihood& likelihood,
                                  const ExpectationPropagation& guide, const Hyperparameters& mode,
                                  const TrainingSet& set, FitContext context) {
  const ContrastLikelihood sampled(likelihood);
  const Index functions = sampled.functions();
  const Matrix nu = guide.Nu() + (guide.Lambda() * guide.prior_mean().transpose());
  // The nearer the classes come to separating, the less the data say about the size of f.
  const Eigen::ArrayXd frequencies = likelihood.frequencies();
  const double unexplained =
      set.Mean(guide.HeldOutScores()) / (frequencies * frequencies.log()).sum();
  const SamplingProblem problem{.x = set.x,
                                .anchors = guide.process().anchors(),
                                .mode = mode,
                                .likelihood = sampled,
                                .lambda = guide.Lambda(),
                                .nu = nu * sampled.contrasts().transpose(),
                                .root = Matrix::Identity(functions, functions),
                                .stretch = std::max(1 - (2.5 * unexplained), 0.0)};
  const Samples samples =
      RunChains(problem, context.recipe.sampling.draws, context.random, context.job);

  std::vector<Classifier::Member> members;
  for (const Visit& visit : samples.visits) {
    members.push_back(MemberOf(visit, likelihood, sampled.contrasts(), problem.anchors));
    members.back().weight = 1 / static_cast<double>(samples.visits.size());
  }
  Report report = Report::OfKernel(set, samples.mean.covariance(), problem.anchors.rows(),
                                   static_cast<double>(functions) * guide.DegreesOfFreedom());
  report.mcmc = samples.summary;
  return {Classifier(context.options().link, likelihood.frequencies(), std::move(members)),
          std::move(report)};
}

FittedClassifier FitClassifier(const TrainingSet& set, Index classes, const FitOptions& options,
                               FitContext outer, Engine engine) {
  const Eigen::VectorXi labels = set.targets.cast<int>();
  Vector counts = Vector::Zero(classes);
  for (Index i = 0; i < set.rows(); ++i) counts[labels[i]] += set.weights[i];
  // A fold may lack a class. Half a row stands in for it, and for a class's only row when that is
  // left out.
  const double half_row = set.weights.sum() / set.counts.sum() / 2;
  counts = (counts.array() > 0).select(counts, half_row);
  const Vector frequencies = counts / counts.sum();
  const Eigen::ArrayXd own = set.weights.array() / set.counts.array().max(1);
  const Vector baseline =
      ((counts(labels).array() - own).max(half_row) / (counts.sum() - own).max(2 * half_row)).log();
  if (set.dimensions() == 0 && engine == Engine::kGp) {
    const double evidence = counts.dot(frequencies.array().log().matrix());
    return {Classifier(options.link, frequencies, {}),
            {.held_out = baseline, .log_evidence = evidence},
            baseline};
  }
  const Recipe recipe = ChooseRecipe(TableShape::Of(set, classes), options);
  FittedClassifier fitted = (engine == Engine::kGp ? FitWithTrees : FitStructurally)(
      set, ClassLikelihood(options.link, labels, set.weights, frequencies), outer.With(recipe));
  fitted.baseline_scores = baseline;
  return fitted;
}

Vector FittedClassifier::Scores(const TrainingSet& rows) const {
  const Matrix all = classifier.LogProbabilities(InputBlock::Of(rows));
  return Vector::NullaryExpr(rows.rows(),
                             [&](Index i) { return all(i, static_cast<Index>(rows.targets[i])); });
}

}  // namespace gpserve
