// Censored durations, generated so that the truth is known.
#include <gmock/gmock.h>

#include <cmath>

#include "core/data/errors.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Must;
using synthetic::TableOf;

constexpr double kEndOfStudy = 2;

// Weibull lifetimes of shape 1.5, of which a share never end. The second column becomes the mark.
std::vector<Column> Lifetimes(size_t rows, double cured, uint64_t seed = 1) {
  std::vector<Column> columns = synthetic::Generate(
      rows, 2,
      [&](synthetic::Row x, Random& random) {
        return random.Uniform() < cured
                   ? 1e9
                   : std::exp(x[0]) * std::pow(-std::log(random.Uniform()), 1 / 1.5);
      },
      seed);
  columns[1].name = "alive";
  for (size_t i = 0; double& lifetime : columns[2].numbers) {
    double& mark = columns[1].numbers[i++];
    const double watched = std::min(1.7 * (1 + mark), kEndOfStudy);
    mark = lifetime > watched ? 1 : 0;
    lifetime = std::min(lifetime, watched);
  }
  return columns;
}

double Survival(double x, double time, double cured) {
  return cured + ((1 - cured) * std::exp(-std::pow(time / std::exp(x), 1.5)));
}

TEST(Censoring, OneLessTheCdfIsTheSurvivalCurve) {
  for (const double cured : {0.0, 0.4}) {
    const Fitted fitted = FitY(Lifetimes(3000, cured), {.censored = "alive"});
    EXPECT_THAT(fitted.summary.masses, testing::IsEmpty());
    const std::vector xs = {-0.6, 0.0, 0.6};
    const std::vector times = {0.2, 0.6, 1.2, 1.9};
    const DensityAnswer answer =
        Must(fitted.model->ConditionalDensity(TableOf({{"x1", xs}}), {.grid = times}));
    for (size_t i = 0; i < xs.size(); ++i) {
      for (size_t k = 0; k < times.size(); ++k)
        EXPECT_NEAR(1 - answer.curves[i].cdf[k], Survival(xs[i], times[k], cured), 0.05)
            << cured << " " << xs[i] << " " << times[k];
    }
  }
}

TEST(Censoring, DurationsThatGrowAreForecastThoughEverMoreAreCensored) {
  const auto from = [](int first_day, int days, double mean_watch) {
    std::vector<Column> columns = {{"day"}, {"x"}, {"alive"}, {"y"}};
    Random random(static_cast<uint64_t>(first_day) + 1);
    for (int day = first_day; day < first_day + days; ++day) {
      const double x = random.Normal();
      const double life =
          std::exp((day / 400.0) + std::sin(2 * x)) * std::pow(-std::log(random.Uniform()), 0.4);
      const double watched = -mean_watch * std::log(random.Uniform());
      for (size_t k = 0; const double cell : {static_cast<double>(day), x,
                                              life > watched ? 1.0 : 0.0, std::min(life, watched)})
        columns[k++].numbers.push_back(cell);
    }
    return columns;
  };
  const Fitted fitted = FitY(from(0, 700, 2.5), {.time = "day", .censored = "alive"});
  EXPECT_NEAR(synthetic::Coverage90(*fitted.model, from(700, 200, 1e9)), 0.9, 0.08);
}

TEST(Censoring, AFewEventsGiveIntervalsThatReachFarBeyondTheWatching) {
  constexpr int kSeeds = 8;
  for (const int events : {1, 4}) {
    // Rows are watched for 2 on average, and the hazard is constant.
    const double life = 2.0 * 300 / events;
    double covered = 0;
    for (int seed = 1; seed <= kSeeds; ++seed) {
      std::vector<Column> columns = {{"x1"}, {"alive"}, {"y"}};
      Random random(static_cast<uint64_t>(seed));
      for (int row = 0; row < 300; ++row) {
        const double watched = 1 + (2 * random.Uniform());
        columns[0].numbers.push_back(random.Normal());
        columns[1].numbers.push_back(row < events ? 0 : 1);
        columns[2].numbers.push_back(row < events ? watched * random.Uniform() : watched);
      }
      const DensityAnswer answer =
          Must(FitY(columns, {.censored = "alive"})
                   .model->ConditionalDensity(TableOf({{"x1", {0}}}), {.quantiles = {0.05, 0.95}}));
      covered += std::exp(-answer.quantiles[0].value[0] / life) -
                 std::exp(-answer.quantiles[1].value[0] / life);
    }
    EXPECT_NEAR(covered / kSeeds, 0.9, 0.1) << events;
  }
}

TEST(Censoring, TiedRowsAllCountAndADateOfEntryInventsNothing) {
  // Whole months, in a study that people enter on one of a few days and that ends for all at once.
  for (const bool dated : {false, true}) {
    std::vector<Column> columns = {{"entry"}, {"alive"}, {"y"}};
    Random random(1);
    for (int row = 0; row < 4000; ++row) {
      const auto entry = static_cast<double>(random.Below(dated ? 200 : 2));
      const double lifetime = std::ceil(-8 * std::log(random.Uniform()));
      const double watched = 12 - std::floor(entry / 25);
      for (size_t j = 0; const double value :
                         {entry, lifetime > watched ? 1.0 : 0.0, std::min(lifetime, watched)})
        columns[j++].numbers.push_back(value);
    }
    const Fitted fitted = FitY(columns, {.dates = {"entry"}, .censored = "alive"});
    EXPECT_EQ(fitted.summary.copied_rows, 0);
    EXPECT_NEAR(fitted.summary.held_out_loss,
                synthetic::Evaluate(*fitted.model, columns).scores.log_loss, 0.05);
    const std::vector<double> entries = {0, dated ? 190.0 : 1};
    for (const double cdf :
         Must(fitted.model->ConditionalDensity(TableOf({{"entry", entries}}), {.y = {4, 4}}))
             .at_y.cdf)
      EXPECT_NEAR(1 - cdf, std::exp(-0.5), 0.04);
  }
}

TEST(Censoring, EvaluateScoresACensoredRowByItsSurvival) {
  const Fitted fitted = FitY(Lifetimes(1000, 0), {.censored = "alive"});
  const std::vector<Column> fresh = Lifetimes(5000, 0, /*seed=*/2);
  double truth = 0;
  for (size_t i = 0; const double time : fresh[2].numbers) {
    const double x = fresh[0].numbers[i];
    const double hazard =
        fresh[1].numbers[i++] == 1 ? 1 : 1.5 * std::sqrt(time) * std::exp(-1.5 * x);
    truth -= std::log(hazard * Survival(x, time, 0)) / 5000;
  }
  const Evaluation evaluation = synthetic::Evaluate(*fitted.model, fresh);
  EXPECT_NEAR(evaluation.scores.log_loss, truth, 0.02);
  EXPECT_NEAR(fitted.summary.held_out_loss, truth, 0.08);
  EXPECT_NEAR(evaluation.scores.coverage[2].observed, 0.9, 0.03);
  EXPECT_NEAR(evaluation.scores.concordance.value_or(0), 0.71, 0.02);
  EXPECT_EQ(evaluation.baseline.concordance, 0.5);
  EXPECT_FALSE(evaluation.scores.crps);
}

TEST(Censoring, MarksMayBeWordsAndAnyOtherNamesItsRow) {
  std::vector<Column> columns = Lifetimes(60, 0);
  const Record of_numbers = FitY(columns, {.censored = "alive"}).model->Save();
  for (const double mark : std::exchange(columns[1].numbers, {}))
    columns[1].text.emplace_back(mark == 1 ? "TRUE" : "false");
  EXPECT_EQ(FitY(columns, {.censored = "alive"}).model->Save(), of_numbers);
  for (const char* bad : {"", "2", "lost"}) {
    columns[1].text[8] = bad;
    EXPECT_THAT(FaultOf(Fit(TableOf(columns), "y", {.censored = "alive"}).status()),
                testing::Optional(testing::FieldsAre("alive", 9)));
  }
}

}  // namespace
}  // namespace gpserve
