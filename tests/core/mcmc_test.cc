#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/api/limits.h"
#include "core/inference/mcmc/ensemble.h"
#include "core/likelihood/logistic_density.h"
#include "core/models/classifier/classifier.h"
#include "core/models/logistic_gp/logistic_gp_fit.h"
#include "core/recipe/method.h"
#include "core/recipe/recipe.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;

// Four chains of unit variance, in which neighbouring draws have this correlation.
std::vector<Matrix> Autoregressions(double correlation) {
  Random random(1);
  std::vector<Matrix> chains;
  for (int c = 0; c < 4; ++c) {
    Matrix& chain = chains.emplace_back(Normals(1000, 2, random));
    for (Index i = 1; i < chain.rows(); ++i) {
      chain.row(i) *= std::sqrt(1 - (correlation * correlation));
      chain.row(i) += correlation * chain.row(i - 1);
    }
  }
  return chains;
}

TEST(Diagnostics, CountTheIndependentDraws) {
  const McmcSummary summary = Diagnose(Autoregressions(0.8));
  EXPECT_TRUE(summary.converged);
  EXPECT_EQ(summary.draws, 4000U);
  EXPECT_NEAR(summary.effective_sample_size, 4000 * (1 - 0.8) / (1 + 0.8), 130);
}

TEST(Diagnostics, FlagChainsThatDisagreeOrDriftOrAreTooShort) {
  std::vector<Matrix> apart = Autoregressions(0);
  apart[2].col(1).array() += 1.5;
  EXPECT_FALSE(Diagnose(apart).converged);

  std::vector<Matrix> drifting = Autoregressions(0);
  for (Matrix& chain : drifting) chain.col(0) += Vector::LinSpaced(chain.rows(), -2, 2);
  EXPECT_FALSE(Diagnose(drifting).converged);

  EXPECT_FALSE(Diagnose({Matrix::Zero(3, 1), Matrix::Zero(3, 1)}).converged);
}

// A posterior mean by brute force. term(hyper, random, value) draws the rest of the prior, sets the
// value to be averaged, and returns the likelihood.
template <typename Term>
Matrix Integrate(Hyperparameters hyper, int draws, const Term& term) {
  Random random(2);
  Matrix sum;
  Matrix value;
  double total = 0;
  for (int draw = 0; draw < draws; ++draw) {
    for (const Index slot : hyper.FreeSlots()) {
      const auto [centre, spread, low, high] = hyper.prior(slot);
      double drawn = 0;
      do {
        drawn = centre + (spread * random.Normal());
      } while (drawn < low || drawn > high);
      hyper.Set(slot, drawn);
    }
    const double likelihood = term(hyper, random, value);
    if (draw == 0) sum.setZero(value.rows(), value.cols());
    sum += likelihood * value;
    total += likelihood;
  }
  return sum / total;
}

Matrix Probabilities(const ClassLink& link, const Matrix& f, Index classes) {
  Matrix logs(f.rows(), classes);
  for (Index i = 0; i < f.rows(); ++i) {
    link.LogProbabilities(SpanOf(f.row(i)), 0, SpanOf(logs.row(i)));
  }
  return logs.array().exp();
}

class McmcOnThreePoints : public testing::TestWithParam<Link> {};

TEST_P(McmcOnThreePoints, AgreesWithBruteForce) {
  const bool many = GetParam() == Link::kSoftmax;
  const Index classes = many ? 3 : 2;
  const TrainingSet set{Eigen::Vector3f(-1, 0, 1.5), Eigen::Vector3d(2, 1, 2), {0}};
  const Eigen::Vector3i labels(0, 1, many ? 2 : 1);
  const ClassLikelihood rows(GetParam(), labels, set.weights,
                             Vector::LinSpaced(classes, 1, 2) / (many ? 4.5 : 3));
  const auto link = ClassLink::Of(GetParam(), classes);
  const Index functions = rows.functions();
  Hyperparameters hyper(Covariance::Of(SeKernel(), 1));
  hyper.SetPrior(Slot::kAmplitude, {0.3, 0.7, -3, 1});  // the limit is in the posterior's way
  hyper.SetPrior(Slot::kScale, {0, 0.5, -2, 1});

  double log_amplitude = 0;
  double total = 0;
  const auto term = [&](const Hyperparameters& at, Random& random, Matrix& p) {
    const double amplitude = std::exp(at[Slot::kAmplitude]);
    const Matrix correlation = Matrix::NullaryExpr(3, 3, [&](Index i, Index j) {
      return std::exp(-std::pow((set.x(i) - set.x(j)) / std::exp(at[Slot::kScale]), 2) / 2);
    });
    Matrix f = amplitude * Cholesky(correlation) * Normals(3, functions, random);
    f.rowwise() += rows.PriorMean(amplitude * amplitude).transpose();
    p = Probabilities(*link, f, classes);
    double likelihood = 1;
    for (Index i = 0; i < 3; ++i) likelihood *= std::pow(p(i, labels[i]), set.weights[i]);
    log_amplitude += likelihood * at[Slot::kAmplitude];
    total += likelihood;
    return likelihood;
  };
  const Matrix exact = Integrate(hyper, 60'000, term);

  Job job;
  Random random(3);
  ExpectationPropagation guide(set, rows, ExpectationPropagation::Cavity::kPoint, job);
  guide.Evaluate({3, set.x}, hyper, {});
  const Recipe recipe =
      ChooseRecipe(TableShape::Of(set, classes),
                   {.task = Task::kClassify, .kernel = Kernel::kSe, .link = GetParam()});
  constexpr int kRuns = 20;
  Matrix sampled = Matrix::Zero(3, classes);
  double sampled_amplitude = 0;
  for (int run = 0; run < kRuns; ++run) {
    const auto [classifier, report, baseline_scores] =
        SampleClassifier(rows, guide, hyper, set, {recipe, job, random});
    sampled_amplitude += std::log(report.hyperparameters.at("amplitude")) / kRuns;
    for (const Classifier::Member& member : classifier.members()) {
      const Matrix values = member.predictor->At(set.x).values;
      const double draws = static_cast<double>(values.cols()) / static_cast<double>(functions);
      for (Index first = 0; first < values.cols(); first += functions) {
        const Matrix f =
            values.middleCols(first, functions).rowwise() + member.prior_mean.transpose();
        sampled += member.weight / draws / kRuns * Probabilities(*link, f, classes);
      }
    }
  }
  EXPECT_LT((sampled - exact).cwiseAbs().maxCoeff(), 0.015) << sampled << "\n" << exact;
  EXPECT_NEAR(sampled_amplitude, log_amplitude / total, 0.05);
}

INSTANTIATE_TEST_SUITE_P(Links, McmcOnThreePoints,
                         testing::Values(Link::kProbit, Link::kLogit, Link::kSoftmax));

// Three rows of a logistic GP with four cosines.
class SmallLogisticGp : public testing::Test {
 protected:
  static constexpr Index kCosines = 4;

  static Hyperparameters Prior(Index dimensions) {
    Hyperparameters hyper(Covariance::Of(Matern32Kernel(), dimensions, Trend::kConstant));
    hyper.SetPrior(Slot::kTrendScale, {0, 0.5, -3, 3});
    hyper.SetPrior(Slot::kFrequency, {0.7, 0.5, -1, 4});
    return hyper;
  }

  Job job_;
  Random random_{4};
  const WarpedGrid grid_ = LayOutGrid(Form::kCompact, Base::kNormal, 32, 0, 0);
  const SpectralDensity spectrum_ = Matern32Kernel().spectrum;
  const GridRows rows_{{{9, 9}, {10.5, 10.5}, {20, 23}}, {}, Eigen::Vector3d(2, 2, 1)};
};

TEST_F(SmallLogisticGp, McmcAgreesWithBruteForce) {
  const LogisticDensityLikelihood likelihood(rows_, grid_, kCosines, spectrum_, /*pooled=*/true);
  const auto coefficients = [&](const Hyperparameters& at, const Matrix& w) -> Matrix {
    return std::exp(at[Slot::kTrendScale]) * w *
           Spectrum(spectrum_, at[Slot::kFrequency], kCosines).sd.asDiagonal();
  };
  const Hyperparameters hyper = Prior(0);
  const Matrix exact =
      Integrate(hyper, 1'000'000, [&](const Hyperparameters& at, Random& random, Matrix& f) {
        f = coefficients(at, Normals(1, kCosines, random));
        FloatMatrix scratch = f.cast<float>();
        return std::exp(likelihood.Differentiate(0, scratch));
      });

  // These sites are far off, which must not change the answer.
  const FloatMatrix x(1, 0);
  const SamplingProblem problem{x,
                                {},
                                hyper,
                                likelihood,
                                Vector::Constant(1, 3),
                                Matrix::Ones(1, kCosines),
                                Matrix::Identity(kCosines, kCosines)};
  Matrix sampled = Matrix::Zero(1, kCosines);
  constexpr int kRuns = 30;
  for (int run = 0; run < kRuns; ++run) {
    const Samples samples = RunChains(problem, 1000, random_, job_);
    const std::vector<Matrix> draws = PlainDraws(samples, likelihood);
    for (const Matrix& w : draws) {
      sampled += coefficients(samples.mean, w) / static_cast<double>(kRuns * draws.size());
    }
  }
  EXPECT_GT(exact.cwiseAbs().maxCoeff(), 0.2);
  EXPECT_LT((sampled - exact).cwiseAbs().maxCoeff(), 0.03) << sampled << "\n" << exact;
}

// A wrong gradient would only slow the chains, so no other test could see it.
TEST_F(SmallLogisticGp, TransportGivesTheGradientOfItsHeight) {
  // The amplitude moves the offsets too, as it does a classifier's.
  struct Shifted final : LogisticDensityLikelihood {
    using LogisticDensityLikelihood::LogisticDensityLikelihood;
    Outputs OutputsAt(const Hyperparameters& at) const override {
      Outputs outputs = LogisticDensityLikelihood::OutputsAt(at);
      outputs.offset_slope = Vector::LinSpaced(kCosines, -1, 0.5);
      outputs.offset = at[Slot::kAmplitude] * outputs.offset_slope;
      return outputs;
    }
  };
  const Shifted likelihood(rows_, grid_, kCosines, spectrum_, /*pooled=*/false);
  Hyperparameters hyper = Prior(2);
  for (const Index slot : {Slot::kScale, Slot::kAmplitude, Slot::kOffsets}) {
    hyper.SetPrior(slot, {0.2, 1});
  }

  const FloatMatrix x = Normals(3, 2, random_).cast<float>();
  const FloatMatrix anchors = Normals(2, 2, random_).cast<float>();
  const Matrix nu = Normals(3, kCosines, random_);
  const Matrix root = Normals(kCosines, kCosines, random_);
  const SamplingProblem problem{x, anchors, hyper, likelihood, rows_.weights, nu, root, 0.7};
  const Reparameterisation map(problem, hyper, job_);
  const Matrix noise = Normals(map.noise_rows(), kCosines, random_);
  const Reparameterisation::Point point = map.At(noise, /*with_hyper=*/true);

  constexpr double kNudge = 0.01;
  const auto expect_slope = [&](double slope, const auto& height) {
    EXPECT_NEAR(slope, (height(kNudge) - height(-kNudge)) / (2 * kNudge),
                0.01 * (1 + std::abs(slope)));
  };
  for (const Index slot : hyper.FreeSlots()) {
    SCOPED_TRACE(slot);
    expect_slope(point.by_hyper[slot], [&](double nudge) {
      Hyperparameters moved = hyper;
      moved.Set(slot, hyper[slot] + nudge);
      return Reparameterisation(problem, moved, job_).At(noise, /*with_hyper=*/false).height;
    });
  }
  const Matrix direction = Normals(noise.rows(), noise.cols(), random_);
  expect_slope(point.by_noise.cwiseProduct(direction).sum(), [&](double nudge) {
    return map.At(noise + (nudge * direction), /*with_hyper=*/false).height;
  });
}

std::vector<double> FirstClass(const Fitted& fitted) {
  const Table rows = TableOf(Generate(40, 2, synthetic::TwoClasses, /*seed=*/2));
  return Must(fitted.model->PredictProba(rows, {})).classes.front().probability;
}

TEST(Mcmc, AgreesWithEpAtFixedHyperparameters) {
  const std::vector<Column> data = Generate(80, 2, synthetic::TwoClasses);
  for (const Link link : {Link::kProbit, Link::kLogit}) {
    FitOptions options{
        .kernel = Kernel::kMatern52, .length_scale = 1, .amplitude = 2, .link = link};
    const Fitted ep = FitY(data, options);
    options.inference = Inference::kMcmc;
    const Fitted mcmc = FitY(data, options);
    EXPECT_TRUE(mcmc.summary.mcmc.value().converged);
    EXPECT_THAT(FirstClass(mcmc), testing::Pointwise(testing::DoubleNear(0.02), FirstClass(ep)));
  }
}

TEST(Mcmc, GivesTheSameModelOnAnyNumberOfThreads) {
  const Table table = TableOf(Generate(20, 2, synthetic::TwoClasses));
  const FitOptions options{.task = Task::kClassify, .inference = Inference::kMcmc};
  EXPECT_EQ(FirstClass(Must(Fit(table, "y", options, {.threads = 1}))),
            FirstClass(Must(Fit(table, "y", options, {.threads = 3}))));
}

TEST(Mcmc, ChainsThatHaveNotConvergedGiveNoModel) {
  const Table table = TableOf(Generate(60, 2, synthetic::Branches));
  for (FitOptions options :
       {FitOptions{.inference = Inference::kMcmc}, {.family = Family::kLatent}}) {
    options.time_budget_seconds = 1e-9;
    const absl::Status status = Fit(table, "y", options, {}).status();
    EXPECT_TRUE(absl::IsFailedPrecondition(status));
    EXPECT_THAT(status.message(), testing::HasSubstr("raise the time budget"));
  }
}

TEST(Mcmc, ConditionalDensityFindsBothBranchesAfterSaving) {
  const FitOptions options{.anchors = 8,
                           .kernel = Kernel::kMatern52,
                           .length_scale = 0.5,
                           .amplitude = 2,
                           .inference = Inference::kMcmc,
                           .base = Base::kStudent};
  const Fitted fitted = FitY(Generate(250, 1, synthetic::Branches), options);
  const Table row = TableOf({{.name = "x1", .numbers = {0}}});
  const DensityQuery query{.grid = {-1.5, 0, 1.5}, .band = 0.9};
  const DensityValues curve = Must(fitted.model->ConditionalDensity(row, query)).curves.at(0);
  EXPECT_LT(curve.density_high[1], std::min(curve.density_low[0], curve.density_low[2]));

  const auto loaded = Must(LoadModel(fitted.model->Save()));
  const DensityValues again = Must(loaded->ConditionalDensity(row, query)).curves.at(0);
  EXPECT_EQ(again.density, curve.density);
  EXPECT_EQ(again.density_high, curve.density_high);
}

TEST(Mcmc, KeepsTheDrawsWithMonotoneTails) {
  const Fitted fitted = FitY(Generate(80, 0, synthetic::TwoBumps), {.inference = Inference::kMcmc,
                                                                    .form = Form::kCompact,
                                                                    .base = Base::kNormal,
                                                                    .tails = Tails::kMonotone});
  EXPECT_LT(fitted.summary.kept_share.value(), 1);
  const DensityValues curve =
      Must(fitted.model->ConditionalDensity({}, {.grid = {0, 2}, .band = 0.9})).curves.at(0);
  EXPECT_LT(curve.density_high.at(0), curve.density_low.at(1));
}

TEST(Mcmc, RefusesTooManyRowsByName) {
  const auto refused = ChooseMethod({.task = Task::kClassify, .inference = Inference::kMcmc},
                                    {.rows = limits::kSampledRows + 1, .classes = 2});
  EXPECT_THAT(refused.status().ToString(), testing::HasSubstr("mcmc takes at most 20000 rows"));
}

}  // namespace
}  // namespace gpserve
