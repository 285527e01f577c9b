// The parts of a structural model, each against something independent.
#include <gtest/gtest.h>

#include <Eigen/Dense>
#include <boost/math/distributions/negative_binomial.hpp>
#include <cmath>

#include "core/distribution/count_spread.h"
#include "core/distribution/distribution.h"
#include "core/likelihood/censored_gaussian.h"
#include "core/math/special.h"
#include "core/predict/concordance.h"
#include "core/structure/mixed_posterior.h"

namespace gpserve {
namespace {

class Structural : public testing::TestWithParam<int> {
 protected:
  static constexpr Index kRows = 30;

  TrainingSet SomeRows() {
    TrainingSet set{Normals<float>(kRows, 2, random_),
                    Vector::Ones(kRows),
                    {0, 1},
                    Normals(kRows, 1, random_),
                    Vector::Ones(kRows)};
    set.structure.groups = 7;
    for (Index i = 0; i < kRows; ++i)
      set.structure.row_contexts.push_back(
          {.group = static_cast<Index>(random_.Below(6)), .censored = i % 2 == 0});
    return set;
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(Structural, EliminatingUnitsGivesTheDensePosterior) {
  const TrainingSet set = SomeRows();
  StructuralModel model{nullptr, Terms(set, {0, 1})};
  GroupEffects& effects = model.effects.emplace(GroupEffects{.slopes = {1}});
  effects.prior.topLeftCorner<2, 2>() << 0.8, -0.3, -0.3, 0.5;
  const Vector lambda = Normals(kRows, 1, random_).array().exp();
  const Vector pooling = Vector::Zero(2);
  MixedPosterior posterior(set, pooling, model, Job::Inline());
  const Vector variances = posterior.Factorise(lambda);
  const Marginals f{posterior.Solve(lambda.cwiseProduct(set.targets)), variances};

  Eigen::MatrixXd roots = model.terms.At(set.x);
  for (Index k = 0; const Term& term : model.terms.all()) {
    roots.middleCols(k, term.width) *= std::sqrt(term.variance);
    k += term.width;
  }
  const Eigen::MatrixXd prior =
      (roots * roots.transpose()) +
      Eigen::MatrixXd::NullaryExpr(kRows, kRows, [&](Index i, Index j) {
        const bool together = set.structure.OfRow(i).group == set.structure.OfRow(j).group;
        return together ? effects.LoadingsAt(model.terms, set.x, i)
                              .dot(effects.prior * effects.LoadingsAt(model.terms, set.x, j))
                        : 0;
      });
  const Eigen::MatrixXd gain =
      (prior + Eigen::MatrixXd(lambda.cwiseInverse().asDiagonal())).ldlt().solve(prior).transpose();
  EXPECT_LT((f.mean - (gain * set.targets)).norm(), 1e-6);
  EXPECT_LT((f.variance - (prior - (gain * prior)).diagonal()).norm(), 1e-6);
  EXPECT_LT((model.At(set.x, set.structure.row_contexts).mean - f.mean).norm(), 1e-9);
}

TEST_P(Structural, ACensoredLikelihoodHasTheDerivativesOfItsValues) {
  constexpr double kNudge = 1e-4;
  const TrainingSet set = SomeRows();
  const CensoredGaussianLikelihood likelihood(set, set.targets);
  const auto at = [&](double mean) {
    return likelihood.At(0, {Matrix::Constant(kRows, 1, mean), Vector::Ones(kRows)});
  };
  EXPECT_LT((at(0).gradient - ((at(kNudge).value - at(-kNudge).value) / (2 * kNudge))).norm(),
            1e-5);
  EXPECT_LT(
      (at(0).curvature + ((at(kNudge).gradient - at(-kNudge).gradient) / (2 * kNudge))).norm(),
      1e-5);
  EXPECT_NEAR(std::exp(at(0).value[0]),
              std::erfc(set.targets[0] / std::sqrt(2 * (1 + likelihood.noise()))) / 2, 1e-9);
}

TEST_P(Structural, ACountsCurveIsAZeroInflatedNegativeBinomialAveragedOverItsMean) {
  const CountSpread spread{random_.Uniform(), random_.Uniform() / 2, random_.Uniform() / 4};
  const TargetShape shape{.lattice = {0, 1}, .discrete = true};
  for (const MeanAndVariance log_mean : {MeanAndVariance{-3, 0}, {1, 0}, {7, 0}, {1, 0.5}}) {
    const auto density = shape.Rounded(spread.CurveOf(log_mean, shape));
    const Distribution served(shape, *density, {});
    for (const double level : {0.1, 0.5, 0.9, 0.999}) {
      constexpr Index kNodes = 400;
      const double count = served.Quantile(level);
      double below = spread.zeros;
      for (Index node = 0; node < kNodes; ++node) {
        const double mean =
            std::exp(log_mean.mean + (std::sqrt(log_mean.variance) * NormalScore(node, kNodes))) /
            (1 - spread.zeros);
        const double excess = spread.linear + (spread.quadratic * mean);
        below += (1 - spread.zeros) *
                 cdf(boost::math::negative_binomial(mean / excess, 1 / (1 + excess)), count) /
                 kNodes;
      }
      EXPECT_NEAR(served.Cdf(count), below, log_mean.variance > 0 ? 0.01 : 2e-3)
          << log_mean.mean << " " << level;
    }
    EXPECT_NEAR(served.Mean() / spread.Moments(log_mean).mean, 1, 0.005);
    EXPECT_NEAR(served.StandardisedMoments().variance / spread.Moments(log_mean).variance, 1, 0.04);
  }
}

TEST_P(Structural, ConcordanceIsTheShareOfOrderedPairs) {
  std::vector<RankedDuration> rows(60);
  const auto draw = [&] { return static_cast<double>(random_.Below(9)); };
  for (RankedDuration& row : rows) row = {draw(), random_.Below(3) == 0, draw()};
  double pairs = 0;
  double concordant = 0;
  for (const RankedDuration& first : rows) {
    for (const RankedDuration& later : rows) {
      if (first.censored || first.duration > later.duration ||
          (first.duration == later.duration && !later.censored))
        continue;
      ++pairs;
      concordant += (first.predicted < later.predicted ? 1 : 0) +
                    (first.predicted == later.predicted ? 0.5 : 0);
    }
  }
  EXPECT_NEAR(Concordance(rows).value_or(0), concordant / pairs, 1e-12);
  EXPECT_FALSE(Concordance({{1, true, 0}, {2, true, 0}}));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Structural, testing::Range(0, 4));

}  // namespace
}  // namespace gpserve
