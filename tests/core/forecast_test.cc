// Trends and cycles, generated so that the truth is known.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "core/data/errors.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::TableOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Field;

constexpr double kFirstDay = 18'000;

double Wave(double time, double period) { return std::sin(2 * std::numbers::pi * time / period); }
auto HasPeriod(double period, double tolerance = 0) {
  return Field(&Cycle::period, DoubleNear(period, tolerance));
}

// A row for each step from `first` up to `end`.
template <typename Law>
std::vector<Column> Steps(int first, int end, const Law& law, double step = 1) {
  std::vector<Column> columns = {{"t"}, {"y"}};
  for (int k = first; k < end; ++k) {
    Random random(7, k);
    columns[0].numbers.push_back(kFirstDay + (k * step));
    columns[1].numbers.push_back(law(k * step, random));
  }
  return columns;
}

TEST(Forecast, DatesCarryTheirTrendWeekAndYearForward) {
  const auto sales = [](double day, Random& random) {
    return (day / 50) + (std::fmod(day + 700, 7) >= 5 ? 4 : 0) + (3 * Wave(day, 365.25)) +
           random.Normal();
  };
  const Fitted fitted = FitY(Steps(0, 1000, sales), {.dates = {"t"}});
  EXPECT_EQ(fitted.summary.time_column, "t");
  EXPECT_THAT(fitted.summary.cycles, ElementsAre(HasPeriod(7), HasPeriod(365.25, 0.01)));
  EXPECT_NEAR(Evaluate(*fitted.model, Steps(1000, 1300, sales)).scores.log_loss, NormalLoss(1),
              0.15);
  EXPECT_NEAR(Evaluate(*fitted.model, Steps(-200, 0, sales)).scores.log_loss, NormalLoss(1), 0.2);
}

TEST(Forecast, NoiseHasNoTrendAndNoCycle) {
  const Fitted fitted =
      FitY(Steps(0, 800, [](double, Random& random) { return random.Normal(); }), {.dates = {"t"}});
  EXPECT_NEAR(fitted.summary.held_out_loss, NormalLoss(1), 0.1);
  EXPECT_THAT(fitted.summary.cycles, testing::IsEmpty());
}

TEST(Forecast, StatedCyclesKeepTheTrendAndLaterRowsAreNovel) {
  const auto law = [](double t, Random& random) {
    return (t / 20) + Wave(t, 5) + Wave(t, 12) + (0.3 * random.Normal());
  };
  const Fitted fitted = FitY(Steps(0, 240, law), {.periodic = {{"t", 5}}, .cycles = {{"t", 12}}});
  EXPECT_NEAR(Evaluate(*fitted.model, Steps(240, 340, law)).scores.log_loss, NormalLoss(0.3), 0.25);
  EXPECT_GT(Must(fitted.model->ConditionalDensity(TableOf(Steps(600, 601, law)), {})).novelty[0],
            0.5);
}

TEST(Forecast, AStrongCycleIsFoundInAPlainColumn) {
  const auto law = [](double t, Random& random) {
    return (2 * Wave(t, 3.3)) + (0.4 * random.Normal());
  };
  const Fitted fitted = FitY(Steps(0, 300, law, 0.1));
  EXPECT_THAT(fitted.summary.cycles, ElementsAre(HasPeriod(3.3, 0.02)));
  EXPECT_NEAR(Evaluate(*fitted.model, Steps(300, 400, law, 0.1)).scores.log_loss, NormalLoss(0.4),
              0.25);
}

TEST(Forecast, AGrowingSeasonIsFoundOnALogScale) {
  const auto law = [](double day, Random& random) {
    return std::exp((day / 2000) + (0.3 * Wave(day, 365.25)) + (0.03 * random.Normal()));
  };
  const Fitted fitted = FitY(Steps(0, 120, law, 30.4375), {.dates = {"t"}});
  const std::vector<Column> later = Steps(120, 144, law, 30.4375);
  const DensityAnswer answer = Must(fitted.model->ConditionalDensity(TableOf(later), {}));
  for (size_t i = 0; i < answer.mean.size(); ++i)
    EXPECT_NEAR(answer.mean[i] / later[1].numbers[i], 1, 0.12);
}

TEST(Forecast, AWalksIntervalsWidenWithTheRootOfTheHorizonAndItsLossIsOfLaterRows) {
  double level = 0;
  const std::vector<Column> walk =
      Steps(0, 400, [&](double, Random& random) { return level += random.Normal(); });
  const Fitted fitted = FitY(walk, {.time = "t"});
  const std::vector<double> ahead = {kFirstDay + 400, kFirstDay + 424};
  const DensityAnswer answer = Must(fitted.model->ConditionalDensity(TableOf({{"t", ahead}}), {}));
  EXPECT_NEAR(answer.mean[0], level, 0.6);
  EXPECT_NEAR(answer.sd[0], 1, 0.2);
  EXPECT_NEAR(answer.sd[1], 5.5, 2);
  // Between its neighbours, a step of the walk would cost 1.07.
  EXPECT_GT(fitted.summary.held_out_loss, NormalLoss(2));
}

TEST(Forecast, CountsAndClassesFollowTheirWeek) {
  const auto busy = [](double day) { return std::fmod(day, 7) < 2; };
  const auto calls = [&](double day, Random& random) {
    return synthetic::Poisson((busy(day) ? 6 : 1) * std::exp(day / 600), random);
  };
  const auto late = [&](double day, Random& random) {
    return random.Uniform() < (busy(day) ? 0.9 : 0.1) ? 1.0 : 0.0;
  };
  const FitOptions options{.dates = {"t"}, .time = "t"};
  const std::vector<double> days = {kFirstDay + 630, kFirstDay + 633};
  const DensityAnswer counts = Must(
      FitY(Steps(0, 500, calls), options).model->ConditionalDensity(TableOf({{"t", days}}), {}));
  EXPECT_THAT(counts.mean, ElementsAre(DoubleNear(17.1, 3), DoubleNear(2.9, 0.8)));
  const ClassAnswer classes =
      Must(FitY(Steps(0, 500, late), options).model->PredictProba(TableOf({{"t", days}}), {}));
  EXPECT_THAT(classes.classes[1].probability,
              ElementsAre(DoubleNear(0.9, 0.1), DoubleNear(0.1, 0.1)));
}

TEST(Forecast, FollowsARecentShiftButNotAnOutlier) {
  for (const auto& [rows, level] : {std::pair(1, 0.0), {5, 20.0}, {8, 20.0}}) {
    const auto law = [far = 400 - rows](double day, Random& random) {
      return (day >= far ? 20 : 0) + random.Normal();
    };
    const Fitted fitted = FitY(Steps(0, 400, law), {.time = "t"});
    EXPECT_NEAR(Must(fitted.model->ConditionalDensity(TableOf(Steps(400, 401, law)), {})).mean[0],
                level, 4);
  }
}

TEST(Forecast, APriceThatOnlyRoseStillMatters) {
  const auto priced = [](int first, int end) {
    const auto price = [](double day) { return day < 300 ? std::floor(day / 75) : 0; };
    std::vector<Column> columns = Steps(
        first, end, [&](double day, Random& random) { return random.Normal() - (6 * price(day)); });
    columns.insert(columns.begin(), {"price", columns[0].numbers});
    for (double& day : columns[0].numbers) day = price(day - kFirstDay);
    return columns;
  };
  EXPECT_LT(Evaluate(*FitY(priced(0, 300), {.time = "t"}).model, priced(300, 320)).scores.log_loss,
            NormalLoss(2));
}

TEST(Forecast, EachSeriesOfAPanelHasItsOwnWalkAndSeason) {
  const auto shops = [](int first, int end) {
    std::vector<Column> columns = {{"shop"}, {"t"}, {"y"}};
    for (int shop = 0; shop < 12; ++shop) {
      Random random(5, shop);
      double level = 0;
      for (int day = 0; day < end; ++day) {
        level += random.Normal();
        if (day < first) continue;
        columns[0].text.push_back("s" + std::to_string(shop));
        columns[1].numbers.push_back(kFirstDay + day);
        columns[2].numbers.push_back(level + ((shop % 2 == 0 ? 5 : -5) * Wave(day, 7)));
      }
    }
    return columns;
  };
  for (const char* group : {"shop", ""}) {
    const Fitted fitted = FitY(shops(0, 150), {.dates = {"t"}, .time = "t", .group = group});
    EXPECT_LT(Evaluate(*fitted.model, shops(150, 153)).scores.log_loss, NormalLoss(2));
    EXPECT_NEAR(synthetic::Coverage90(*fitted.model, shops(150, 175)), 0.9, 0.1);
  }
}

TEST(Forecast, AMissingTimeNamesItsRow) {
  std::vector<Column> columns = Steps(0, 30, [](double t, Random&) { return t; });
  columns[0].numbers[4] = NAN;
  EXPECT_THAT(FaultOf(Fit(TableOf(columns), "y", {.time = "t"}).status()),
              testing::Optional(testing::FieldsAre("t", 5)));
}

}  // namespace
}  // namespace gpserve
