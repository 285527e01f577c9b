#include "core/models/classifier/sampled_classifier.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inference/mcmc/sampler.h"
#include "core/math/special.h"
#include "core/train/method.h"
#include "core/train/shrink.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

constexpr Index kAnchors = 192;  // when each step has to factorise them afresh
constexpr Index kDraws = 512;
constexpr Index kFixedDraws = 2048;
constexpr Index kMostOutputs = 8192;  // draws times functions, which is what a prediction costs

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

class ContrastLikelihood final : public Likelihood {
 public:
  ContrastLikelihood(const LabelledRows& rows, const Matrix& contrasts)
      : likelihood_(rows, Vector::Zero(contrasts.cols())), contrasts_(contrasts.cast<float>()) {}

  double Differentiate(Index first, View<float> f) const override {
    FloatMatrix functions = f * contrasts_;
    const double value = likelihood_.Differentiate(first, functions);
    f.noalias() = functions * contrasts_.transpose();
    return value;
  }

 private:
  ClassLikelihood likelihood_;
  FloatMatrix contrasts_;
};

Vector PriorMean(const LabelledRows& rows, double log_amplitude) {
  return rows.link->PriorMean(rows.frequencies, std::exp(2 * log_amplitude));
}

Classifier::Member MemberOf(const Visit& visit, const LabelledRows& rows, const Matrix& contrasts,
                            const FloatMatrix& anchors) {
  const Basis basis(visit.hyper.covariance(), anchors, Arithmetic::kSingle);
  // A draw leaves open only the variance that the basis misses, which takes far rows back to the
  // prior. The chains did without it, so the temperature undoes its flattening at a typical row.
  const double explained = std::max(1 - (visit.missed / Square(basis.covariance().amplitude)), 0.1);
  const double flattening = std::sqrt(1 + (rows.link->flattening() * visit.missed));
  return {.predictor = Predictor::Of(basis.Expand(visit.SideBySide(contrasts),
                                                  Matrix::Identity(basis.size(), basis.size()))),
          .prior_mean = PriorMean(rows, visit.hyper[Hyperparameters::kAmplitude]),
          .temperature = 1 + ((flattening - 1) / explained)};
}

}  // namespace

void ChooseSampledAnchors(const Hyperparameters& hyper, Index rows, FitContext context,
                          absl::FunctionRef<double(Index)> fit) {
  if (context.options.anchors > 0 || hyper.FreeSlots().empty()) {
    fit(kMostSampledAnchors);
  } else if (rows <= kAnchors) {
    fit(rows);
  } else {
    ShrinkForSampling(kAnchors, fit);
  }
}

FittedClassifier SampleClassifier(const TrainingSet& set, const LabelledRows& rows,
                                  const Hyperparameters& mode, const FloatMatrix& anchors,
                                  const ExpectationPropagation& sites, FitContext context) {
  const Matrix contrasts = Contrasts(rows.link->functions());
  const Index functions = contrasts.rows();
  const ContrastLikelihood likelihood(rows, contrasts);
  const auto outputs = [&](const Hyperparameters& hyper) {
    constexpr double kNudge = 1e-4;
    const double amplitude = hyper[Hyperparameters::kAmplitude];
    const Vector offset = contrasts * PriorMean(rows, amplitude);
    return Outputs{offset, ((contrasts * PriorMean(rows, amplitude + kNudge)) - offset) / kNudge,
                   Vector::Ones(functions), Vector::Zero(functions)};
  };
  Matrix nu = sites.Nu() + (sites.Lambda() * sites.prior_mean().transpose());
  const SamplingProblem problem{.x = set.x,
                                .anchors = anchors,
                                .mode = mode,
                                .likelihood = likelihood,
                                .outputs = outputs,
                                .lambda = sites.Lambda(),
                                .nu = nu * contrasts.transpose(),
                                .root = Matrix::Identity(functions, functions)};
  const Index draws =
      std::min(mode.FreeSlots().empty() ? kFixedDraws : kDraws, kMostOutputs / contrasts.cols());
  const Samples samples = RunChains(problem, draws, context.random, context.job);

  std::vector<Classifier::Member> members;
  for (const Visit& visit : samples.visits) {
    members.push_back(MemberOf(visit, rows, contrasts, problem.anchors));
    members.back().weight = 1 / static_cast<double>(samples.visits.size());
  }
  Report report =
      DescribeKernel(set, samples.mean.covariance(), anchors.rows(),
                     static_cast<double>(functions) * sites.posterior().DegreesOfFreedom());
  report.mcmc = samples.summary;
  return {Classifier(context.options.link, rows.frequencies, std::move(members)),
          std::move(report)};
}

}  // namespace gpserve
