// A classifier whose posterior is sampled by MCMC.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inference/mcmc/sampler.h"
#include "core/math/special.h"
#include "core/models/classifier/classifier.h"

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
    const double amplitude = std::log(hyper.covariance().amplitude);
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
  const double explained = std::max(1 - (visit.missed / Square(covariance.amplitude)), 0.1);
  const double flattening = std::sqrt(1 + (likelihood.flattening() * visit.missed));
  return {.predictor = Predictor::OfDraws(covariance, anchors, SideBySide(draws)),
          .prior_mean = PriorMean(likelihood, std::log(covariance.amplitude)),
          .temperature = 1 + ((flattening - 1) / explained)};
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

}  // namespace gpserve
