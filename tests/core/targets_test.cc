// Targets as they really are, generated so that the truth is known.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::Poisson;
using synthetic::Row;
using synthetic::TableOf;
using testing::ElementsAre;
using testing::Field;

double NormalCdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

DensityAnswer At(const Fitted& fitted, double x, const DensityQuery& query) {
  const size_t rows = std::max<size_t>(query.y.size(), 1);
  return Must(fitted.model->ConditionalDensity(TableOf({{"x1", std::vector(rows, x)}}), query));
}

TEST(Targets, CountsGetTheProbabilityOfEachValue) {
  const Fitted fitted = FitY(Generate(
      2000, 1, [](Row x, Random& random) { return Poisson(std::exp(0.7 + x[0]), random); }));
  EXPECT_EQ(fitted.summary.rounding_step, 1);
  EXPECT_THAT(fitted.summary.masses, testing::IsEmpty());
  const DensityValues at = At(fitted, 0, {.y = {0, 1, 2, 3, 4, 5, 2.3, -1}}).at_y;
  const double rate = std::exp(0.7);
  for (size_t k = 0; k <= 5; ++k) {
    const auto count = static_cast<double>(k);
    EXPECT_NEAR(at.density[k], std::exp(-rate) * std::pow(rate, count) / std::tgamma(count + 1),
                0.04)
        << k;
  }
  EXPECT_EQ(at.density[6], at.density[2]);
  EXPECT_LT(at.density[7], 1e-5);
}

TEST(Targets, RoundedValuesAreADiscreteDistributionThatATrueBoundLeavesAlone) {
  const auto tenths = [](Row x, Random& random) {
    return Poisson(std::exp(0.7 + x[0]), random) / 10;
  };
  const DensityQuery query{
      .moments = true, .quantiles = {0.01, 0.5, 0.9}, .y = {0, 0.1, 0.15, 0.2, 0.3}, .samples = 50};
  for (const FitOptions& options : {FitOptions(), FitOptions{.lower_bound = 0}}) {
    const DensityAnswer answer = At(FitY(Generate(2000, 1, tenths), options), 0, query);
    EXPECT_EQ(answer.quantiles[0].value[0], 0);
    EXPECT_EQ(answer.quantiles[1].value[0], 0.2);
    for (const double sample : answer.samples[0]) EXPECT_EQ(sample, std::round(10 * sample) / 10);
    const DensityValues& at = answer.at_y;
    EXPECT_NEAR(at.cdf[0], std::exp(-std::exp(0.7)), 0.03);
    EXPECT_NEAR(at.cdf[0], at.density[0] / 10, 1e-4);
    EXPECT_EQ(at.cdf[2], at.cdf[1]);
    EXPECT_NEAR(at.cdf[4] - at.cdf[3], at.density[4] / 10, 1e-9);
    EXPECT_NEAR(answer.mean[0], std::exp(0.7) / 10, 0.015);
  }
}

TEST(Targets, NoSpikeGrowsOnRoundedValues) {
  const auto rounded = [](Row /*x*/, Random& random) {
    return std::round(4 * random.Normal()) / 4;
  };
  const Fitted fitted = FitY(Generate(3000, 0, rounded));
  EXPECT_EQ(fitted.summary.rounding_step, 0.25);
  EXPECT_NEAR(Evaluate(*fitted.model, Generate(5000, 0, rounded, 2)).scores.log_loss, NormalLoss(1),
              0.03);
}

TEST(Targets, APileOfZerosIsAMassThatDependsOnX) {
  const Fitted fitted = FitY(Generate(
      1000, 1, [](Row x, Random& random) { return std::max(x[0] + random.Normal(), 0.0); }));
  ASSERT_THAT(fitted.summary.masses, ElementsAre(Field(&PointMassSummary::value, 0)));
  for (const double x : {-0.6, 0.6}) {
    const DensityAnswer answer =
        At(fitted, x, {.quantiles = {0.1}, .y = {0, -1e-9, -1, 0.5}, .samples = 2000});
    const double mass = answer.masses[0].probability[0];
    EXPECT_NEAR(mass, NormalCdf(-x), 0.05);
    EXPECT_THAT(answer.at_y.is_mass, ElementsAre(true, false, false, false));
    EXPECT_NEAR(answer.at_y.log_density[0], std::log(mass), 1e-12);
    EXPECT_NEAR(answer.at_y.cdf[0] - answer.at_y.cdf[1], mass, 1e-9);
    EXPECT_LT(answer.at_y.cdf[1], 1e-5);
    EXPECT_TRUE(std::isfinite(answer.at_y.log_density[2]));
    EXPECT_NEAR(answer.at_y.log_density[3], -NormalLoss(1) + 0.5 - (std::pow(0.5 - x, 2) / 2),
                0.35);
    EXPECT_EQ(answer.quantiles[0].value[0], 0);
    EXPECT_NEAR(static_cast<double>(std::ranges::count(answer.samples[0], 0.0)) / 2000, mass, 0.04);
  }
}

TEST(Targets, SharesPiledOnBothEndsGetTwoMasses) {
  const auto share = [](Row x, Random& random) {
    return std::clamp(0.5 + (0.4 * x[0]) + (0.3 * random.Normal()), 0.0, 1.0);
  };
  const Fitted fitted = FitY(Generate(1000, 1, share));
  const DensityAnswer answer = At(fitted, 0.8, {.y = {1}});
  ASSERT_THAT(answer.masses, ElementsAre(Field(&PointMass::value, 0), Field(&PointMass::value, 1)));
  EXPECT_LT(answer.masses[0].probability[0], 0.03);
  EXPECT_NEAR(answer.masses[1].probability[0], NormalCdf(-0.6), 0.07);
  EXPECT_GT(answer.at_y.cdf[0], 1 - 1e-5);
  EXPECT_NEAR(Evaluate(*fitted.model, Generate(3000, 1, share, 2)).scores.coverage[2].observed, 0.9,
              0.03);
}

TEST(Targets, NothingLiesOutsideStatedBounds) {
  const auto waiting = [](Row x, Random& random) {
    return -std::exp(x[0]) * std::log(random.Uniform());
  };
  const Fitted fitted = FitY(Generate(1000, 1, waiting), {.lower_bound = 0});
  const DensityAnswer answer = At(fitted, 0, {.quantiles = {1e-12}, .y = {-1e-6, 0, 0.1}});
  EXPECT_EQ(answer.at_y.density[0], 0);
  EXPECT_EQ(answer.at_y.cdf[1], 0);
  EXPECT_NEAR(answer.at_y.density[2], std::exp(-0.1), 0.2);
  EXPECT_GE(answer.quantiles[0].value[0], 0);
  EXPECT_NEAR(Evaluate(*fitted.model, Generate(5000, 1, waiting, 2)).scores.log_loss, 1, 0.06);
}

TEST(Targets, OneWildValueDoesNotSpoilTheRest) {
  for (const double wild : {8.0, 1e9}) {
    std::vector<Column> columns = Generate(400, 1, synthetic::Wave);
    columns.back().numbers[5] = wild;
    const Fitted fitted = FitY(columns);
    EXPECT_LT(Evaluate(*fitted.model, Generate(2000, 1, synthetic::Wave, 2)).scores.log_loss,
              NormalLoss(0.2) + 0.08)
        << wild;
    EXPECT_NEAR(At(fitted, 0.2, {}).mean[0], std::sin(0.6), 0.1) << wild;
    EXPECT_LT(At(fitted, 0.2, {}).sd[0], 0.6) << wild;
  }
}

TEST(Targets, OneWildValueDoesNotSpoilAPlainDensity) {
  std::vector<Column> columns = Generate(120, 0, synthetic::TwoBumps);
  const std::vector<Column> fresh = Generate(2000, 0, synthetic::TwoBumps, 2);
  const double clean = Evaluate(*FitY(columns).model, fresh).scores.log_loss;
  columns[0].numbers[0] = 1e9;
  for (const FitOptions& options : {FitOptions{}, FitOptions{.lower_bound = -5}}) {
    const Fitted fitted = FitY(columns, options);
    EXPECT_NEAR(Evaluate(*fitted.model, fresh).scores.log_loss, clean, 0.05);
    EXPECT_NEAR(Must(fitted.model->ConditionalDensity({}, {})).sd[0], std::hypot(2, 0.5), 0.3);
  }
}

TEST(Targets, CopiesOfRowsDoNotPassForAnAbsenceOfNoise) {
  for (const double most : {1.0, 5.0}) {
    std::vector<Column> columns = Generate(200, 1, synthetic::Wave);
    Random random(3);
    Column weights{"w", std::vector<double>(200)};
    for (double& weight : weights.numbers) weight = 3 * std::ceil(most * random.Uniform());
    columns.push_back(weights);
    const Fitted fitted = FitY(columns, {.count = "w"});
    const Scores fresh = Evaluate(*fitted.model, Generate(2000, 1, synthetic::Wave, 2)).scores;
    EXPECT_NEAR(fresh.log_loss, NormalLoss(0.2), 0.1);
    EXPECT_NEAR(fresh.coverage[2].observed, 0.9, 0.05);
    EXPECT_NEAR(fitted.summary.held_out_loss, fresh.log_loss, 0.2);
  }
}

TEST(Targets, AHistogramOfManyMillionsOfRowsIsFollowed) {
  // A sharp edge leaves directions that the data say nothing about.
  const auto probability = [](double k) { return std::exp(-k / 10) * (1 - std::exp(-0.1)); };
  for (const double rows : {1e6, 1e7, 9e8}) {
    std::vector<Column> columns = {{"w"}, {"y"}};
    for (int k = 0; k < 80; ++k) {
      columns[0].numbers.push_back(rows * probability(k));
      columns[1].numbers.push_back(k + 5);
    }
    const DensityAnswer answer =
        Must(FitY(columns, {.count = "w"}).model->ConditionalDensity({}, {.y = {10, 25}}));
    EXPECT_NEAR(answer.at_y.log_density[0], std::log(probability(5)), 0.05) << rows;
    EXPECT_NEAR(answer.at_y.log_density[1], std::log(probability(20)), 0.05) << rows;
  }
}

TEST(Targets, HeavyTailsHaveMomentsThatAgreeWithTheSamples) {
  const auto lognormal = [](Row x, Random& random) {
    return std::exp((2 * x[0]) + random.Normal());
  };
  const Fitted fitted = FitY(Generate(1000, 1, lognormal));
  const DensityAnswer answer = At(fitted, 0, {.moments = true, .samples = 400'000});
  const std::vector<double>& samples = answer.samples[0];
  const double mean = std::reduce(samples.begin(), samples.end()) / 400'000;
  const double square =
      std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0) / 400'000;
  EXPECT_NEAR(answer.mean[0], std::exp(0.5), 0.3);
  EXPECT_NEAR(mean, answer.mean[0], 0.03);
  EXPECT_NEAR(std::sqrt(square - (mean * mean)), answer.sd[0], 0.15 * answer.sd[0]);
  EXPECT_LT(Evaluate(*fitted.model, Generate(5000, 1, lognormal, 2)).scores.log_loss,
            NormalLoss(1) + 0.08);
}

TEST(Targets, TheGapBetweenTwoModesIsAnomalousThoughItIsTheMedian) {
  const Fitted fitted = FitY(Generate(800, 1, synthetic::Branches));
  const DensityValues at =
      At(fitted, 0, {.y = {0, 1.5, 1.5 + (0.2 * 1.645)}, .anomaly = true}).at_y;
  EXPECT_NEAR(at.cdf[0], 0.5, 0.1);
  EXPECT_LT(at.anomaly[0], 0.01);
  EXPECT_GT(at.anomaly[1], 0.6);
  EXPECT_NEAR(at.anomaly[2], 0.1, 0.08);
}

TEST(Evaluate, ScoresADensityBesideItsBaseline) {
  const Fitted fitted = FitY(Generate(1000, 2, synthetic::Wave));
  std::vector<Column> fresh = Generate(4001, 2, synthetic::Wave, 2);
  fresh.back().numbers[0] = NAN;
  const Evaluation evaluation = Evaluate(*fitted.model, fresh);
  EXPECT_EQ(evaluation.rows, 4000);
  EXPECT_EQ(evaluation.dropped_rows, 1);
  EXPECT_NEAR(evaluation.scores.log_loss, NormalLoss(0.2), 0.05);
  EXPECT_NEAR(evaluation.scores.crps.value_or(0), 0.2 * std::numbers::inv_sqrtpi, 0.006);
  for (const auto& [level, observed] : evaluation.scores.coverage)
    EXPECT_NEAR(observed, level, 0.03);
  EXPECT_NEAR(evaluation.baseline.log_loss, fitted.summary.baseline_loss, 0.06);
  EXPECT_NEAR(evaluation.scores.log_loss, fitted.summary.held_out_loss, 0.06);
}

TEST(Evaluate, ScoresAClassifierBesideItsBaseline) {
  const Fitted fitted = FitY(Generate(1000, 2, synthetic::TwoClasses));
  const std::vector<Column> fresh = Generate(5000, 2, synthetic::TwoClasses, 2);
  double brier = 0;
  double accuracy = 0;
  for (size_t i = 0; i < 5000; ++i) {
    const double truth =
        synthetic::TwoClassesTruth(std::vector{fresh[0].numbers[i], fresh[1].numbers[i]});
    brier += truth * (1 - truth) / 5000;
    accuracy += std::max(truth, 1 - truth) / 5000;
  }
  const Evaluation evaluation = Evaluate(*fitted.model, fresh);
  EXPECT_NEAR(evaluation.scores.brier.value_or(0), brier, 0.01);
  EXPECT_NEAR(evaluation.scores.accuracy.value_or(0), accuracy, 0.02);
  EXPECT_NEAR(evaluation.baseline.log_loss, std::numbers::ln2, 0.01);
  ASSERT_EQ(evaluation.scores.calibration.size(), 10);
  for (const CalibrationBin& bin : evaluation.scores.calibration)
    EXPECT_NEAR(bin.observed, bin.predicted, 0.02 + (1.5 / std::sqrt(bin.rows)));
}

// Most people give a duration in whole hours, and a clock then adds a little.
TEST(NarrowModes, AreFoundEveryTimeAndServedAsTheyWereScored) {
  const auto heaped = [](Row x, Random& random) {
    const double hours = 6 + (1.7 * x[0]) + random.Normal();
    return random.Uniform() < 0.6 ? std::round(hours) + (0.04 * random.Normal()) : hours;
  };
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    const Fitted fitted = FitY(Generate(2000, 4, heaped, seed));
    const std::vector<Column> fresh = Generate(3000, 4, heaped, 10 + seed);
    const double loss = Evaluate(*fitted.model, fresh).scores.log_loss;
    EXPECT_LT(loss, NormalLoss(1) - 0.25) << seed;
    EXPECT_NEAR(fitted.summary.held_out_loss, loss, 0.1) << seed;
    const DensityAnswer answer =
        Must(fitted.model->ConditionalDensity(TableOf(fresh), {.moments = true}));
    EXPECT_LT(std::ranges::max(answer.sd), 2) << seed;
  }
}

// A tariff: nearly every row is exact, but one in twelve has a large surcharge.
TEST(Tails, ThoseOfQuietRowsAreNotMultipliedByTheScaleOfNoisyOnes) {
  const auto tariff = [](Row x, Random& random) {
    const double surcharge = random.Uniform() < 0.08 ? 1 + (2 * random.Uniform()) : 0;
    const double noise = x[1] > 0.6 ? 0.5 : 0.004;
    return 1 + std::pow(x[0] + 1, 2) + (x[1] > 0.6 ? 3 : 0) + surcharge + (noise * random.Normal());
  };
  for (const uint64_t seed : {1, 2, 3}) {
    const std::vector<Column> columns = Generate(1000, 3, tariff, seed);
    const auto [least, most] = std::ranges::minmax(columns.back().numbers);
    const DensityAnswer answer = Must(FitY(columns).model->ConditionalDensity(
        TableOf(Generate(2000, 3, tariff, 10 + seed)), {.moments = true}));
    EXPECT_LT(std::ranges::max(answer.sd), 1.5 * (most - least)) << seed;
    EXPECT_LT(std::ranges::max(answer.mean), most) << seed;
  }
}

}  // namespace
}  // namespace gpserve
