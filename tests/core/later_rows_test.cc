// How a fit finds the time, and what it answers and claims for later rows.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "core/text/dates.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Cell;
using messy::Draw;
using messy::Faults;
using messy::Normal;
using messy::Observation;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using messy::Whole;
using messy::WithRows;
using synthetic::FitY;
using synthetic::NormalLoss;
using testing::IsEmpty;

TEST(LaterRows, ProductsThatComeAndGoFlatterNothing) {
  // Six titles are on sale for four days, and are then replaced.
  const auto sales = [](size_t rows, size_t first_day, size_t lives, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t row, Random& random) -> Observation {
      const size_t day = first_day + (row * 4 * lives / rows);
      // Each later row is of a title of its own, so that no few titles decide the score.
      const size_t title = first_day == 0 ? (6 * (day / 4)) + (row % 6) : 1000 + row;
      const double discount = random.Normal();
      return {{{"day", static_cast<double>(day)},
               {"title", "t" + std::to_string(title)},
               {"discount", discount}},
              Normal(Random(15, title).Normal() + (0.7 * discount), 0.25, random)};
    });
  };
  const Fitted fitted = FitY(sales(1200, 0, 50, 1).columns, {.time = "day"});
  EXPECT_THAT(
      Faults(
          fitted, sales(1000, 200, 5, 2).columns,
          {.loss = NormalLoss(std::hypot(1, 0.25)) + 0.2, .optimism = 0.25, .coverage_error = 0.1}),
      IsEmpty());
}

TEST(LaterRows, TheLuckOfTheLastProductsIsNoTrend) {
  constexpr uint64_t kTables = 5;
  double squares = 0;
  for (uint64_t seed = 1; seed <= kTables; ++seed) {
    const Sample sales = Tabulate(900, seed, [&](size_t row, Random& random) -> Observation {
      const size_t title = row / 15;
      return {{{"day", static_cast<double>(row)}, {"title", "t" + std::to_string(title)}},
              Normal(Random(seed, title).Normal(), 0.25, random)};
    });
    const Table later = synthetic::TableOf({{"day", {1000}}, {"title", {}, {"new"}}});
    const double mean =
        synthetic::Must(FitY(sales.columns, {.time = "day"}).model->ConditionalDensity(later, {}))
            .mean[0];
    squares += mean * mean / kTables;
  }
  EXPECT_LT(std::sqrt(squares), 0.3);
}

TEST(LaterRows, FewDistinctTimesCostNoRealPredictor) {
  const auto seasons = [](size_t rows, int first, int last, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) {
      Observation plot{{{"season", Whole(first, last, random)}}, {}};
      double log_rate = 0.5;
      for (int j = 0; j < 7; ++j) {
        const double x = random.Normal();
        plot.cells.push_back({"x" + std::to_string(j), x});
        log_rate += (j % 2 == 0 ? 0.35 : -0.35) * x;
      }
      const double hectares = Uniform(0.5, 3, random);
      plot.cells.push_back({"hectares", hectares});
      plot.y = messy::Poisson(hectares * std::exp(log_rate), random);
      return plot;
    });
  };
  const Sample later = seasons(600, 2018, 2018, 9);
  for (const uint64_t seed : {1, 2, 3}) {
    SCOPED_TRACE(seed);
    const Fitted fitted = FitY(seasons(900, 2015, 2017, seed).columns,
                               {.seed = seed, .time = "season", .exposure = "hectares"});
    EXPECT_THAT(Faults(fitted, later.columns, {.loss = later.true_loss + 0.07, .optimism = 0.2}),
                IsEmpty());
  }
}

// A sensor whose offset wanders, beside a reading that matters and one that only wanders too.
Sample SensorLog(size_t rows, uint64_t seed) {
  double offset = 0;
  double idle = 0;
  return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) -> Observation {
    offset = (0.98 * offset) + (0.2 * random.Normal());
    idle = (0.98 * idle) + (0.2 * random.Normal());
    const double load = random.Normal();
    return {{{"load", load}, {"idle", idle}}, Normal((1.5 * load) + offset, 0.3, random)};
  });
}

std::vector<size_t> Range(size_t first, size_t end) {
  std::vector<size_t> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

TEST(LaterRows, ASerialFileIsValidatedForwardUnasked) {
  // One log is a single draw of the offset's path, so several are judged together.
  constexpr uint64_t kLogs = 6;
  double loss = 0;
  double claimed = 0;
  for (uint64_t seed = 1; seed <= kLogs; ++seed) {
    const messy::Columns log = SensorLog(1200, seed).columns;
    const Fitted fitted = FitY(WithRows(log, Range(0, 900)));
    ASSERT_TRUE(fitted.summary.like_training_loss) << seed;
    EXPECT_LT(*fitted.summary.like_training_loss, fitted.summary.held_out_loss - 0.3) << seed;
    loss += messy::Loss(fitted, WithRows(log, Range(900, 1200))) / kLogs;
    claimed += fitted.summary.held_out_loss / kLogs;
  }
  EXPECT_LT(loss, NormalLoss(1.05) + 0.4);
  EXPECT_NEAR(claimed, loss, 0.35);
}

TEST(LaterRows, SortingByAnyColumnMakesNoTime) {
  const messy::Columns table = synthetic::Generate(600, 2, synthetic::Wave);
  for (const Column& key : table) {
    std::vector<size_t> order = Range(0, key.size());
    std::ranges::sort(order, {}, [&](size_t row) { return key.numbers[row]; });
    const Fitted fitted = FitY(WithRows(table, order));
    EXPECT_FALSE(fitted.summary.like_training_loss) << key.name;
    EXPECT_LT(fitted.summary.held_out_loss, NormalLoss(0.2) + 0.1) << key.name;
  }
}

TEST(LaterRows, NorDoesARoughSortByTheTarget) {
  const messy::Columns table = synthetic::Generate(
      600, 2, [](synthetic::Row x, Random& random) { return x[0] + random.Normal(); });
  const std::vector<double>& y = table.back().numbers;
  const std::vector<std::function<double(size_t)>> keys = {
      [&](size_t row) { return std::round(y[row]); },
      [&](size_t row) { return y[row] + (row < 300 ? 0 : 100); },
      [&](size_t row) { return row < 10 ? 100 + static_cast<double>(row) : y[row]; }};
  for (const auto& key : keys) {
    std::vector<size_t> order = Range(0, y.size());
    std::ranges::stable_sort(order, {}, key);
    EXPECT_FALSE(FitY(WithRows(table, order)).summary.like_training_loss) << &key - keys.data();
  }
}

TEST(LaterRows, WrongDatesSpoilNoForecast) {
  const auto days = [](size_t first, size_t count, const std::function<double(double)>& typed) {
    return Tabulate(count, first, [&](size_t row, Random& random) -> Observation {
      const auto day = static_cast<double>(19'000 + first + row);
      return {{{"day", FormatDate(typed(day))}}, Normal((day - 19'000) / 20, 0.5, random)};
    });
  };
  const auto mistyped = [](double day) { return day == 19'200 ? day + 730 : day; };
  const auto placeholders = [](double day) { return std::fmod(day, 25) == 0 ? 0 : day; };
  for (const auto typed : {+mistyped, +placeholders}) {
    EXPECT_LT(
        messy::Loss(FitY(days(0, 400, typed).columns), days(400, 60, std::identity()).columns),
        NormalLoss(0.5) + 0.25);
  }
}

TEST(LaterRows, OneRowOfANewYearIsNoValidation) {
  const Sample table = Tabulate(300, 1, [](size_t row, Random& random) -> Observation {
    const double x = random.Normal();
    return {{{"year", row == 299 ? 2022.0 : 2021.0}, {"x", x}}, Normal(x, 1, random)};
  });
  const Fitted fitted = FitY(table.columns);
  EXPECT_FALSE(fitted.summary.like_training_loss);
  EXPECT_NEAR(fitted.summary.held_out_loss, table.true_loss, 0.06);
}

TEST(LaterRows, ANewYearCostsNothingOfWhatTheOtherColumnsSay) {
  const auto claims = [](size_t rows, int first, int last, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) -> Observation {
      const double year = Whole(first, last, random);
      const double size = random.Normal();
      return {{{"year", year}, {"size", size}},
              messy::Bernoulli(messy::Logistic((2 * size) + (0.1 * (year - 2019))), random)};
    });
  };
  const Sample later = claims(1500, 2021, 2022, 2);
  const Fitted fitted = FitY(claims(1500, 2017, 2020, 1).columns);
  EXPECT_EQ(fitted.summary.time_column, "year");
  EXPECT_THAT(Faults(fitted, later.columns, {.loss = later.true_loss + 0.02}), IsEmpty());
}

TEST(LaterRows, TheFirstRowsOfTheLastYearDoNotSpeakForItsOthers) {
  // The file ends with a few rows of 2020, all from one poor site.
  const auto yields = [](size_t rows, size_t first, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t row, Random& random) -> Observation {
      const size_t year = 2012 + ((first + row) / 100);
      const double rain = random.Normal();
      const double level = 0.5 * Random(7, year).Normal();
      const bool poor = first == 0 && year == 2020;
      return {{{"year", static_cast<double>(year)}, {"rain", rain}},
              Normal(rain + level - (poor ? 1.5 : 0), 0.3, random)};
    });
  };
  const Fitted fitted = FitY(yields(820, 0, 1).columns);
  EXPECT_LT(messy::Loss(fitted, yields(80, 820, 2).columns), NormalLoss(1) + 0.3);
}

TEST(LaterRows, EachGroupKeepsToItsOwnLine) {
  constexpr size_t kShops = 20;
  const auto sales = [](size_t first_week, size_t weeks) {
    return Tabulate(kShops * weeks, first_week, [&](size_t row, Random& random) -> Observation {
      const size_t week = first_week + (row / kShops);
      Random shop(4, row % kShops);
      const double start = 80 + (10 * shop.Normal());
      return {{{"week", static_cast<double>(week)}, {"shop", "s" + std::to_string(row % kShops)}},
              Normal(start + (0.6 * shop.Normal() * static_cast<double>(week)), 1, random)};
    });
  };
  const Fitted fitted = FitY(sales(0, 36).columns, {.time = "week", .group = "shop"});
  messy::Columns later = sales(36, 15).columns;
  EXPECT_THAT(
      Faults(fitted, later, {.loss = NormalLoss(1) + 0.5, .optimism = 0.3, .coverage_error = 0.1}),
      IsEmpty());

  // Without the column, each row is of a new group.
  std::erase_if(later, [](const Column& column) { return column.name == "shop"; });
  EXPECT_GT(synthetic::Coverage90(*fitted.model, later), 0.75);
}

// Daily totals that jump on the last day of each month, with the date as `spell` writes it.
Sample Takings(size_t first_day, size_t days, const std::function<Cell(double)>& spell) {
  return Tabulate(days, first_day, [&](size_t row, Random& random) -> Observation {
    const auto day = static_cast<double>(18'000 + first_day + row);
    const bool last = FormatDate(day + 1).ends_with("-01");
    return {{spell(day)}, Normal(last ? 30 : 10, 1, random)};
  });
}

TEST(LaterRows, MonthEndsAreFoundHoweverTheDateIsWritten) {
  const auto as_text = [](double day) { return Cell{"day", FormatDate(day)}; };
  const auto as_digits = [](double day) {
    std::string digits = FormatDate(day);
    std::erase(digits, '-');
    return Cell{"day", std::stod(digits)};
  };
  for (const auto spell : {+as_text, +as_digits}) {
    EXPECT_THAT(Faults(FitY(Takings(0, 500, spell).columns), Takings(500, 250, spell).columns,
                       {.loss = NormalLoss(1) + 0.3, .coverage_error = 0.09}),
                IsEmpty());
  }
}

TEST(LaterRows, AShopKeepsItsHoursWhenTheClocksChange) {
  const auto visits = [](size_t first_day, size_t days, const char* offset) {
    return Tabulate(24 * days, first_day, [&](size_t row, Random& random) -> Observation {
      const size_t day = 19'780 + first_day + (row / 24);
      const size_t hour = row % 24;
      const std::string stamp = FormatDate(static_cast<double>(day)) + (hour < 10 ? "T0" : "T") +
                                std::to_string(hour) + ":00" + offset;
      return {{{"when", stamp}},
              Normal(20 * std::cos(std::numbers::pi * static_cast<double>(hour) / 12), 1, random)};
    });
  };
  const Fitted fitted = FitY(visits(0, 30, "+01:00").columns);
  EXPECT_LT(messy::Loss(fitted, visits(30, 4, "+02:00").columns), NormalLoss(1) + 0.3);
}

// The first column lies between two limits, and the second always between -1 and 1.
Sample Between(double low, double high, const std::function<Draw(double, double, Random&)>& draw) {
  return Tabulate(800, low == 0 ? 1 : 2, [&](size_t /*row*/, Random& random) -> Observation {
    const double size = Uniform(low, high, random);
    const double other = Uniform(-1, 1, random);
    return {{{"size", size}, {"other", other}}, draw(size, other, random)};
  });
}

TEST(BeyondTheData, ALineGoesOnAndTheOtherColumnsStillCount) {
  const auto draw = [](double size, double other, Random& random) {
    return Normal(size + (5 * std::sin(3 * other)), 0.3, random);
  };
  const Fitted fitted = FitY(Between(0, 10, draw).columns);
  const messy::Columns beyond = Between(12, 15, draw).columns;
  EXPECT_LT(messy::Loss(fitted, beyond), NormalLoss(1.5));
  EXPECT_GT(synthetic::Coverage90(*fitted.model, beyond), 0.9);
}

TEST(BeyondTheData, AnAmountThatDiesAwayDoesNotComeBack) {
  const auto draw = [](double size, double /*other*/, Random& random) {
    return Draw{std::exp((0.3 * size) + (0.25 * random.Normal()))};
  };
  const DensityAnswer answer = synthetic::Must(
      FitY(Between(0, 10, draw).columns)
          .model->ConditionalDensity(
              synthetic::TableOf({{"size", {0, -5, -30}}, {"other", {0, 0, 0}}}), {}));
  EXPECT_LT(answer.mean[1], answer.mean[0]);
  EXPECT_LT(answer.mean[2], answer.mean[0]);
}

TEST(BeyondTheData, NoiseThatGrowsKeepsGrowing) {
  const auto draw = [](double size, double other, Random& random) {
    return Normal(other, 0.2 + (size / 2), random);
  };
  EXPECT_GT(synthetic::Coverage90(*FitY(Between(0, 10, draw).columns).model,
                                  Between(14, 18, draw).columns),
            0.75);
}

TEST(BeyondTheData, AClassifierStillHeedsItsOtherColumns) {
  const auto draw = [](double size, double other, Random& random) {
    return messy::Bernoulli(messy::Logistic((5 * other) + (0.5 * std::sin(size))), random);
  };
  const Sample beyond = Between(15, 25, draw);
  EXPECT_LT(messy::Loss(FitY(Between(0, 10, draw).columns), beyond.columns),
            beyond.true_loss + 0.12);
}

}  // namespace
}  // namespace gpserve
