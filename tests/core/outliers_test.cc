// Wild values spoil nothing, and far values that are real are followed.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Columns;
using messy::Draw;
using messy::Faults;
using messy::Loss;
using messy::Normal;
using messy::Observation;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::Row;
using synthetic::TableOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

double PlusNoise(double value, Random& random) { return value + (0.25 * random.Normal()); }

TEST(Regression, AFailedTrialSpoilsNothing) {
  Columns columns = Generate(40, 1, synthetic::Wave);
  columns[1].numbers[7] = 1e6;
  const Fitted fitted = FitY(columns, {.task = Task::kRegress});
  EXPECT_THAT(fitted.summary.warnings, Contains(HasSubstr("heavy tails")));
  EXPECT_LT(Loss(fitted, Generate(1000, 1, synthetic::Wave, 2)), NormalLoss(0.2) + 0.3);
  const Columns candidates = Generate(100, 1, synthetic::Wave, 3);
  const size_t row = Must(fitted.model->Suggest(TableOf(candidates), {.goal = Goal::kMinimize}))
                         .suggestions[0]
                         .row;
  EXPECT_NEAR(candidates[0].numbers[row - 1], -std::numbers::pi / 6, 0.2);
}

TEST(Regression, LoneWildTargetsOfAnySizeSpoilNothingAndSoundOnesRaiseNoWarning) {
  for (const uint64_t seed : {1, 2, 3}) {
    Columns columns = Generate(60, 1, synthetic::Wave, seed);
    EXPECT_THAT(FitY(columns, {.task = Task::kRegress}).summary.warnings, IsEmpty());
    for (const auto& [row, x, y] : {std::tuple{3U, -0.5, 15.3}, {9U, 0.4, -4.1}}) {
      columns[0].numbers[row] = x;
      columns[1].numbers[row] = y;
    }
    const Fitted fitted = FitY(columns, {.task = Task::kRegress});
    EXPECT_THAT(fitted.summary.warnings, Contains(HasSubstr("heavy tails")));
    EXPECT_LT(Loss(fitted, Generate(1000, 1, synthetic::Wave, 9)), NormalLoss(0.2) + 0.3);
  }
}

TEST(Regression, FollowsANarrowPeakAndASteepEdge) {
  const std::vector<std::pair<double (*)(double), double>> curves = {
      {[](double x) { return 3 * std::exp(-400 * x * x); }, 0},
      {[](double x) { return 1 / (x + 1.01); }, -0.95}};
  for (const auto& [curve, x] : curves) {
    const auto law = [of = curve](Row at, Random& random) {
      return of(at[0]) + (0.03 * random.Normal());
    };
    for (const uint64_t seed : {1, 2}) {
      const Fitted fitted = FitY(Generate(200, 1, law, seed), {.task = Task::kRegress});
      EXPECT_NEAR(Must(fitted.model->ConditionalDensity(TableOf({{"x1", {x}}}), {})).mean[0],
                  curve(x), 0.15 * curve(x));
    }
  }
}

TEST(Regression, SkewedNoiseKeepsItsTail) {
  const auto law = [](Row x, Random& random) { return x[0] + std::exp(1.2 * random.Normal()); };
  const Fitted fitted = FitY(Generate(200, 1, law), {.task = Task::kRegress});
  EXPECT_GT(synthetic::Coverage90(*fitted.model, Generate(1500, 1, law, 2)), 0.8);
}

TEST(Regression, ARegionThatFailsIsAvoidedAndAFarRegimeIsKept) {
  const auto fails = [](Row x, Random& random) {
    return x[0] > 0.6 ? 1e6 : PlusNoise(-5 * x[0], random);
  };
  const Columns candidates = Generate(100, 1, synthetic::Wave, 3);
  const size_t row = Must(FitY(Generate(60, 1, fails), {.task = Task::kRegress})
                              .model->Suggest(TableOf(candidates), {.goal = Goal::kMinimize}))
                         .suggestions[0]
                         .row;
  EXPECT_LT(candidates[0].numbers[row - 1], 0.62);

  const auto steps = [](Row x, Random& random) { return PlusNoise(x[0] > 0.5 ? 1000 : 0, random); };
  const Fitted fitted = FitY(Generate(60, 1, steps), {.task = Task::kRegress});
  EXPECT_NEAR(Must(fitted.model->ConditionalDensity(TableOf({{"x1", {0.8}}}), {})).mean[0], 1000,
              50);
}

TEST(Regression, OneFarValueThatAPredictorExplainsIsARegime) {
  // Freight has a flat rate.
  const auto parcel = [](size_t /*row*/, Random& random) -> Observation {
    const double kilos = Uniform(0, 10, random);
    const bool freight = random.Uniform() < 0.12;
    return {{{"service", freight ? "freight" : "post"}, {"kilos", kilos}},
            freight ? Draw{2500} : Normal(8 + (3 * kilos), 1.5, random)};
  };
  const Fitted fitted = FitY(Tabulate(180, 1, parcel).columns, {.task = Task::kRegress});
  const DensityAnswer answer = Must(fitted.model->ConditionalDensity(
      TableOf({{"service", {}, {"freight", "post", "post"}}, {"kilos", {5, 2, 8}}}),
      {.quantiles = {0.5}}));
  const std::vector<double>& medians = answer.quantiles[0].value;
  EXPECT_NEAR(medians[0], 2500, 25);
  EXPECT_NEAR(medians[1], 14, 1.5);
  EXPECT_NEAR(medians[2], 32, 1.5);
}

TEST(Regression, AskingForTheLatentFunctionChangesNoOtherAnswer) {
  const Fitted fitted = FitY(Generate(600, 4, synthetic::Wave), {.task = Task::kRegress});
  const Table rows = TableOf(Generate(50, 4, synthetic::Wave, 2));
  EXPECT_EQ(Must(fitted.model->ConditionalDensity(rows, {.moments = true})).sd,
            Must(fitted.model->ConditionalDensity(rows, {.moments = true, .latent = true})).sd);
}

TEST(Outliers, OneWildCountSpoilsNoRate) {
  const auto ward = [](size_t /*row*/, Random& random) -> Observation {
    const double age = random.Normal();
    const double nights = Uniform(0.5, 4, random);
    return {{{"age", age}, {"nights", nights}},
            messy::Poisson(2 * nights * std::exp(0.4 * age), random)};
  };
  const Sample fresh = Tabulate(1500, 2, ward);
  for (const double wild : {9999.0, 1e9}) {
    SCOPED_TRACE(wild);
    Columns columns = Tabulate(1200, 1, ward).columns;
    columns.back().numbers[345] = wild;
    const Fitted fitted = FitY(columns, {.exposure = "nights"});
    EXPECT_THAT(Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.08}), IsEmpty());
    const Table asked = TableOf({{"age", {0}}, {"nights", {3}}});
    EXPECT_NEAR(
        Must(fitted.model->ConditionalDensity(asked, {.quantiles = {0.5}})).quantiles[0].value[0],
        6, 1);
  }
}

TEST(Outliers, OneStrayDateSpoilsNoForecast) {
  const auto days = [](size_t count, size_t first, uint64_t seed) {
    return Tabulate(count, seed, [&](size_t row, Random& random) -> Observation {
      const auto day = static_cast<double>(first + row);
      return {{{"day", 19'000 + day}},
              Normal((day / 30) + ((first + row) % 7 < 2 ? 4 : 0), 0.5, random)};
    });
  };
  const Sample later = days(42, 280, 2);
  // The years 1900 and 2099.
  for (const double stray : {-25'567.0, 47'481.0}) {
    SCOPED_TRACE(stray);
    Columns columns = days(280, 0, 1).columns;
    columns[0].numbers[77] = stray;
    EXPECT_LT(Loss(FitY(columns, {.dates = {"day"}, .time = "day"}), later.columns),
              later.true_loss + 0.4);
  }
}

}  // namespace
}  // namespace gpserve
