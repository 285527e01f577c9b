// Counts, amounts and exposures, generated so that the truth is known.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/data/errors.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Poisson;
using synthetic::Row;
using synthetic::TableOf;

double RareCounts(Row x, Random& random) { return Poisson(0.06 * std::exp(x[0]), random); }
double SeldomAClaim(Row x, Random& random) {
  return random.Uniform() < 0.25 + (0.2 * x[0]) ? std::exp(x[1] + (1.3 * random.Normal())) : 0;
}
double Skewed(Row x, Random& random) {
  return std::exp((x[0] > 0 ? 1 : 0) + x[1] + (0.8 * random.Normal()));
}
double Waits(Row x, Random& random) { return -std::exp(2 * x[0]) * std::log(random.Uniform()); }

// The predicted total of fresh rows, in all and in each fifth by predicted mean, against the true
// one. A total may be out by 5%, or by three standard errors of what as many training rows
// as fall in its part could tell.
void ExpectFairTotals(const synthetic::Law& law, const std::function<double(Row x)>& true_mean) {
  constexpr size_t kTrainingRows = 3000;
  constexpr size_t kRows = 2000;
  const std::vector<Column> fresh = Generate(kRows, 2, law, /*seed=*/2);
  const DensityAnswer answer =
      Must(FitY(Generate(kTrainingRows, 2, law))
               .model->ConditionalDensity(TableOf(fresh), {.moments = true, .quantiles = {1e-4}}));
  EXPECT_GE(std::ranges::min(answer.quantiles[0].value), 0);
  std::vector<size_t> order(kRows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return answer.mean[i]; });
  for (size_t part = 0; part <= 5; ++part) {
    double predicted = 0;
    double truth = 0;
    double squares = 0;
    for (const size_t i :
         part < 5 ? std::span(order).subspan(part * kRows / 5, kRows / 5) : order) {
      const double mean = true_mean(std::vector{fresh[0].numbers[i], fresh[1].numbers[i]});
      predicted += answer.mean[i];
      truth += mean;
      squares += std::pow(fresh[2].numbers[i] - mean, 2);
    }
    const double standard_error = std::sqrt(squares * kRows / kTrainingRows);
    EXPECT_NEAR(predicted, truth, std::max(0.05 * truth, 3 * standard_error)) << part;
  }
}

TEST(Amounts, RareCountsHaveFairTotals) {
  ExpectFairTotals(RareCounts, [](Row x) { return 0.06 * std::exp(x[0]); });
}

TEST(Amounts, SeldomClaimsHaveFairTotals) {
  ExpectFairTotals(SeldomAClaim,
                   [](Row x) { return (0.25 + (0.2 * x[0])) * std::exp(x[1] + (1.3 * 1.3 / 2)); });
}

TEST(Amounts, SkewedOnesHaveFairTotals) {
  ExpectFairTotals(Skewed,
                   [](Row x) { return std::exp((x[0] > 0 ? 1 : 0) + x[1] + (0.8 * 0.8 / 2)); });
}

TEST(Amounts, WaitsHaveFairTotals) {
  ExpectFairTotals(Waits, [](Row x) { return std::exp(2 * x[0]); });
}

TEST(Amounts, TheMeansOfAWeakSignalAreNotSpreadOutToMatchTheTrainingRows) {
  const auto mean = [](Row x) {
    return 1 + (x[0] > 0.2 ? 0.3 : 0) + (x[1] > 0 && x[2] < 0 ? 0.3 : 0);
  };
  const auto law = [&](Row x, Random& random) {
    double gamma = 0;
    for (int k = 0; k < 3; ++k) gamma -= std::log(random.Uniform()) / 3;
    return mean(x) * gamma;
  };
  constexpr size_t kRows = 1500;
  const std::vector<Column> fresh = Generate(kRows, 6, law, /*seed=*/9);
  // The slope of the true means on the predicted ones is 1 if those are calibrated.
  double covariance = 0;
  double variance = 0;
  for (const uint64_t seed : {1, 2}) {
    const std::vector<double> predicted =
        Must(FitY(Generate(1500, 6, law, seed))
                 .model->ConditionalDensity(TableOf(fresh), {.moments = true}))
            .mean;
    const double centre = std::reduce(predicted.begin(), predicted.end()) / kRows;
    for (size_t i = 0; i < kRows; ++i) {
      const std::vector x = {fresh[0].numbers[i], fresh[1].numbers[i], fresh[2].numbers[i]};
      covariance += (predicted[i] - centre) * mean(x);
      variance += std::pow(predicted[i] - centre, 2);
    }
  }
  EXPECT_GT(covariance / variance, 0.8);
  EXPECT_LT(covariance / variance, 1.5);
}

TEST(Amounts, ATrueBoundChangesNoCount) {
  const std::vector<Column> columns = Generate(3000, 1, RareCounts);
  const auto means = [&](const FitOptions& options) {
    return Must(FitY(columns, options)
                    .model->ConditionalDensity(TableOf({{"x1", {-1, 0, 1}}}), {.moments = true}))
        .mean;
  };
  EXPECT_THAT(means({.lower_bound = 0, .upper_bound = 1000}),
              testing::Pointwise(testing::DoubleNear(1e-6), means({})));
}

TEST(Amounts, ANormalTailMayPassZero) {
  std::vector<Column> columns =
      Generate(150, 0, [](Row, Random& random) { return std::abs(3 + random.Normal()); });
  EXPECT_LT(Must(FitY(columns).model->ConditionalDensity({}, {.quantiles = {1e-5}}))
                .quantiles[0]
                .value[0],
            0);
}

// The rate is exp(x1) / 2 a year.
std::vector<Column> Policies(size_t rows, double spread_of_a_claim, uint64_t seed = 1) {
  std::vector<Column> columns = Generate(
      rows, 2,
      [&](Row x, Random& random) {
        double total = 0;
        for (auto claims = static_cast<int>(Poisson(std::exp(x[0] + (2 * x[1])) / 2, random));
             claims > 0; --claims)
          total += std::exp(spread_of_a_claim * (random.Normal() - (spread_of_a_claim / 2)));
        return total;
      },
      seed);
  columns[1].name = "years";
  for (double& years : columns[1].numbers) years = std::exp(2 * years);
  return columns;
}

TEST(Exposure, MeansAreProportionalAndShortExposuresSeldomClaim) {
  for (const double spread_of_a_claim : {0.0, 0.7}) {
    const Fitted fitted = FitY(Policies(3000, spread_of_a_claim), {.exposure = "years"});
    const std::vector<double> years = {1, 0.2, 4, 1000};
    const DensityAnswer answer = Must(fitted.model->ConditionalDensity(
        TableOf({{"x1", {0, 0, 0, 0}}, {"years", years}}), {.moments = true, .y = {0, 0, 0, 0}}));
    EXPECT_NEAR(answer.mean[0], 0.5, 0.06);
    for (size_t i = 0; i < years.size(); ++i) {
      EXPECT_NEAR(answer.mean[i] / years[i], answer.mean[0], 1e-9);
      EXPECT_NEAR(answer.at_y.cdf[i], std::exp(-years[i] / 2), 0.05);
    }
  }
}

// Totals whose first few are 0.
std::vector<Column> FewTotals(size_t rows, size_t zeros) {
  std::vector<Column> columns = {{"x1"}, {"years"}, {"y"}};
  Random random(1);
  for (size_t row = 0; row < rows; ++row) {
    columns[0].numbers.push_back(random.Normal());
    columns[1].numbers.push_back(0.1 + (2 * random.Uniform()));
    columns[2].numbers.push_back(
        row < zeros ? 0 : -200 * columns[1].numbers.back() * std::log(random.Uniform()));
  }
  return columns;
}

TEST(Exposure, EvenAFewZerosAmongAmountsAreAMass) {
  for (const auto& [rows, zeros] : {std::pair<size_t, size_t>{6, 2}, {10, 1}, {10, 3}, {30, 2}}) {
    const std::vector<Column> columns = FewTotals(rows, zeros);
    const Fitted fitted = FitY(columns, {.exposure = "years"});
    ASSERT_EQ(fitted.summary.masses.size(), 1);
    const std::vector<double> chances =
        Must(fitted.model->ConditionalDensity(TableOf(columns), {.y = std::vector(rows, 0.0)}))
            .at_y.cdf;
    const auto seen = static_cast<double>(zeros);
    EXPECT_NEAR(std::reduce(chances.begin(), chances.end()), seen, seen / 2) << rows;
  }
}

TEST(Exposure, ZeroIsPossibleAtAnyExposureWhereTooFewAmountsAllowNoMass) {
  std::vector<double> years(50);
  std::iota(years.begin(), years.end(), 0.1);
  const std::vector<double> zeros(years.size());
  for (const size_t rows : {4, 5, 6, 7, 8, 9}) {
    const Fitted fitted = FitY(FewTotals(rows, rows - 2), {.exposure = "years"});
    const DensityAnswer answer = Must(
        fitted.model->ConditionalDensity(TableOf({{"x1", zeros}, {"years", years}}), {.y = zeros}));
    EXPECT_THAT(answer.at_y.log_density, testing::Each(testing::Gt(-20))) << rows;
  }
}

TEST(Exposure, CountsLoseNextToNothingToTheTruth) {
  const std::vector<Column> fresh = Policies(10'000, 0, /*seed=*/2);
  double truth = 0;
  for (size_t i = 0; const double count : fresh[2].numbers) {
    const double mean = fresh[1].numbers[i] * std::exp(fresh[0].numbers[i]) / 2;
    truth += (mean - (count * std::log(mean)) + std::log(std::tgamma(count + 1))) / 10'000;
    ++i;
  }
  EXPECT_NEAR(synthetic::Evaluate(*FitY(Policies(2000, 0), {.exposure = "years"}).model, fresh)
                  .scores.log_loss,
              truth, 0.005);
}

TEST(Exposure, SuccessesOutOfItVaryLessThanAPoissonCount) {
  const auto batch = [](size_t /*row*/, Random& random) -> messy::Observation {
    const double eggs = messy::Whole(8, 50, random);
    const double warmth = random.Normal();
    return {{{"eggs", eggs}, {"warmth", warmth}},
            messy::Binomial(static_cast<int>(eggs), messy::Logistic(1.6 + (0.6 * warmth)), random)};
  };
  const messy::Sample fresh = messy::Tabulate(1000, 2, batch);
  const Fitted fitted = FitY(messy::Tabulate(700, 1, batch).columns, {.exposure = "eggs"});
  EXPECT_THAT(messy::Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.2}),
              testing::IsEmpty());
}

TEST(Exposure, ABadValueNamesItsRow) {
  const Fitted fitted = FitY(Policies(100, 0), {.exposure = "years"});
  for (const double bad : {0.0, -1.0, std::nan("")}) {
    std::vector<Column> columns = Policies(100, 0);
    columns[1].numbers[41] = bad;
    for (const absl::Status& status :
         {Fit(TableOf(columns), "y", {.exposure = "years"}).status(),
          fitted.model->ConditionalDensity(TableOf(columns), {}).status()})
      EXPECT_THAT(FaultOf(status), testing::Optional(testing::FieldsAre("years", 42)));
  }
}

double MeanOfMeans(const Fitted& fitted, const messy::Columns& rows) {
  const std::vector<double> means =
      Must(fitted.model->ConditionalDensity(TableOf(rows), {.moments = true})).mean;
  return std::reduce(means.begin(), means.end()) / static_cast<double>(means.size());
}

TEST(Amounts, SkewedForecastsHaveFairTotals) {
  constexpr double kSd = 1.3;  // of the logarithm
  const auto from = [](double first_day) {
    return [=](size_t row, Random& random) -> messy::Observation {
      return {{{"day", first_day + std::floor(static_cast<double>(row) / 4)}},
              {std::exp(kSd * random.Normal())}};
    };
  };
  constexpr int kTables = 5;
  double mean = 0;
  for (uint64_t seed = 1; seed <= kTables; ++seed)
    mean += MeanOfMeans(FitY(messy::Tabulate(600, seed, from(0)).columns, {.time = "day"}),
                        messy::Tabulate(40, 9, from(150)).columns) /
            kTables;
  EXPECT_NEAR(mean / std::exp(kSd * kSd / 2), 1, 0.2);
}

TEST(Amounts, AFewHugeOnesCountInTheMean) {
  const auto claim = [](size_t row, Random& random) -> messy::Observation {
    return {{{"age", random.Normal()}},
            row % 100 == 0 ? messy::Normal(20'000, 1500, random) : messy::Normal(50, 8, random)};
  };
  const messy::Columns rows = messy::Tabulate(900, 1, claim).columns;
  EXPECT_NEAR(MeanOfMeans(FitY(rows), rows), (0.01 * 20'000) + (0.99 * 50), 60);
}

TEST(Exposure, SuccessesSurviveAMistakenRowAndHaveTheirMean) {
  const auto batch = [](size_t /*row*/, Random& random) -> messy::Observation {
    return {{{"shots", 20.0}, {"wind", random.Normal()}}, messy::Binomial(20, 0.9, random)};
  };
  messy::Columns rows = messy::Tabulate(400, 1, batch).columns;
  rows.back().numbers[3] = 22;
  const Fitted fitted = FitY(rows, {.exposure = "shots"});
  const messy::Sample fresh = messy::Tabulate(1000, 2, batch);
  EXPECT_LT(messy::Loss(fitted, fresh.columns), fresh.true_loss + 0.05);
  EXPECT_NEAR(MeanOfMeans(fitted, fresh.columns), 18, 0.25);
}

TEST(Exposure, ARateMayFollowARuleOfSeveralColumns) {
  const auto watch = [](size_t /*row*/, Random& random) -> messy::Observation {
    const double hours = messy::Uniform(0.5, 3, random);
    const double east = messy::Uniform(-1, 1, random);
    const double north = messy::Uniform(-1, 1, random);
    const bool on_road = std::abs(east - north) < 0.4;
    return {{{"hours", hours}, {"east", east}, {"north", north}},
            messy::Poisson(hours * (on_road ? 8 : 1), random)};
  };
  const messy::Sample fresh = messy::Tabulate(1000, 2, watch);
  EXPECT_LT(messy::Loss(FitY(messy::Tabulate(2000, 1, watch).columns, {.exposure = "hours"}),
                        fresh.columns),
            fresh.true_loss + 0.25);
}

}  // namespace
}  // namespace gpserve
