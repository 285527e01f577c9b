// Copied rows add no evidence and flatter no score. Rows that only look like copies all count.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Faults;
using messy::Logistic;
using messy::Loss;
using messy::Observation;
using messy::Rounded;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using messy::Whole;
using messy::WithRows;
using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::Row;
using synthetic::TableOf;
using testing::IsEmpty;

double Flip(Row /*x*/, Random& random) { return Bernoulli(0.5, random).value; }

// The copies follow the table, and are of its first row and every so many after it.
Columns WithCopies(Columns columns, size_t copies, size_t every = 1) {
  const size_t originals = columns[0].size();
  std::vector<size_t> rows(originals);
  std::iota(rows.begin(), rows.end(), 0);
  for (size_t row = 0; row < originals; row += every) rows.insert(rows.end(), copies, row);
  return WithRows(std::move(columns), rows);
}

Columns WithIds(Columns columns) {
  Column name{"name"};
  Column number{"number"};
  for (size_t row = 0; row < columns[0].size(); ++row) {
    name.text.push_back("r" + std::to_string(row));
    number.numbers.push_back(static_cast<double>(row));
  }
  columns.insert(columns.end(), {name, number});
  return columns;
}

TEST(Copies, AddNothingWithOrWithoutIdsAndHoweverManyAreCopied) {
  for (const auto law : {synthetic::TwoClasses, synthetic::Wave}) {
    const Columns columns = Generate(120, 2, law);
    const Columns fresh = WithIds(Generate(600, 2, law, 2));
    const Fitted once = FitY(columns);
    for (const size_t every : {1, 3}) {
      const Columns copied = WithCopies(columns, 1, every);
      for (const Fitted& fitted : {FitY(copied), FitY(WithIds(copied))}) {
        EXPECT_EQ(fitted.summary.copied_rows, 120 / every);
        EXPECT_NEAR(Loss(fitted, fresh), Loss(once, fresh), 0.04);
        EXPECT_NEAR(fitted.summary.held_out_loss, once.summary.held_out_loss, 0.06);
      }
    }
  }
}

TEST(Copies, FlatterNothingThoughRoundedOrStampedAnew) {
  const auto stamped = [](Columns columns) {
    Random random(3);
    Column stamp{"stamp", std::vector<double>(columns[0].size())};
    for (double& value : stamp.numbers) value = random.Uniform();
    columns.push_back(stamp);
    return columns;
  };
  Columns columns = stamped(WithCopies(Generate(200, 2, synthetic::Wave), 1));
  for (double& x : columns[0].numbers | std::views::drop(200)) x = Rounded(x, 3);
  EXPECT_THAT(Faults(FitY(columns), stamped(Generate(1000, 2, synthetic::Wave, 2)),
                     {.loss = NormalLoss(0.2) + 0.12, .optimism = 0.2}),
              IsEmpty());
}

// The predictors have a standard deviation of 0.58.
Columns Jittered(Columns columns, double sd) {
  Random random(5);
  for (Column& column : columns | std::views::take(columns.size() - 1)) {
    for (double& x : column.numbers) x += sd * random.Normal();
  }
  return columns;
}

TEST(Copies, OfNoiseAreNoSignalThoughEveryNumberWasJittered) {
  for (const double sd : {0.002, 0.02}) {
    SCOPED_TRACE(sd);
    EXPECT_THAT(
        Faults(FitY(Jittered(WithCopies(Generate(200, 4, Flip), 2), sd)),
               Generate(1500, 4, Flip, 2), {.loss = std::numbers::ln2 + 0.03, .optimism = 0.08}),
        IsEmpty());
  }
}

TEST(Copies, ThatWereJitteredLeaveASignalAsItWas) {
  for (const auto law : {synthetic::TwoClasses, synthetic::Wave}) {
    const Columns columns = Generate(160, 5, law);
    const Columns fresh = Generate(1000, 5, law, 2);
    EXPECT_THAT(Faults(FitY(Jittered(WithCopies(columns, 3), 0.02)), fresh,
                       {.loss = Loss(FitY(columns), fresh) + 0.08}),
                IsEmpty());
  }
}

TEST(Copies, OfAWholeTableFlatterNothingOnDiscretePredictors) {
  const auto coarse = [](size_t rows, uint64_t seed) {
    Columns columns = Generate(rows, 2, Flip, seed);
    for (const size_t j : {0, 1}) {
      for (double& x : columns[j].numbers) x = std::round(4 * x);
    }
    return columns;
  };
  EXPECT_THAT(Faults(FitY(WithCopies(coarse(200, 1), 2)), coarse(1500, 2),
                     {.loss = std::numbers::ln2 + 0.05}),
              IsEmpty());
}

TEST(Copies, ARowThatIsAskedAboutAgainLeansToTheClassThatItsRepeatsAgreeOn) {
  const Columns columns = Generate(240, 3, Flip);
  const Fitted fitted = FitY(WithCopies(columns, 2, /*every=*/2));
  std::vector<size_t> repeated;
  for (size_t row = 0; row < 240; row += 2) repeated.push_back(row);
  EXPECT_LT(Loss(fitted, WithRows(columns, repeated)), std::numbers::ln2 - 0.1);
  EXPECT_LT(Loss(fitted, Generate(1500, 3, Flip, 2)), std::numbers::ln2 + 0.03);
}

TEST(NotCopies, RepeatedTrialsOfAFewSettingsAllCount) {
  const auto trial = [](size_t row, Random& random) -> Observation {
    Random setting(9, row % 25);
    const std::vector x = {setting.Normal(), setting.Normal(), setting.Normal()};
    return {{{"heat", x[0]}, {"speed", x[1]}, {"feed", x[2]}},
            Bernoulli(Logistic(x[0] + setting.Normal()), random)};
  };
  const Sample fresh = Tabulate(3000, 2, trial);
  EXPECT_THAT(Faults(FitY(Tabulate(1000, 1, trial).columns), fresh.columns,
                     {.loss = fresh.true_loss + 0.04}),
              IsEmpty());
}

TEST(NotCopies, RowsOfAGridAllCount) {
  const auto at = [](double a, double b, double c) -> Observation {
    return {{{"a", a}, {"b", b}, {"c", c}}, {std::cos(a) + std::exp(b / 3) + std::sin(c)}};
  };
  const Sample grid = Tabulate(216, 1, [&](size_t row, Random& /*random*/) {
    const auto digit = [&](size_t place) { return static_cast<double>((row / place) % 6) - 2.5; };
    return at(digit(1), digit(6), digit(36));
  });
  const Sample between = Tabulate(300, 2, [&](size_t /*row*/, Random& random) {
    const std::vector x = {Uniform(-2, 2, random), Uniform(-2, 2, random), Uniform(-2, 2, random)};
    return at(x[0], x[1], x[2]);
  });
  const Fitted fitted = FitY(grid.columns, {.task = Task::kRegress});
  EXPECT_LT(Evaluate(*fitted.model, between.columns).scores.rmse.value_or(1), 0.05);
}

TEST(NotCopies, RealRepeatsOnDiscretePredictorsAllCount) {
  const auto observe = [](size_t /*row*/, Random& random) -> Observation {
    const double x = Whole(0, 1, random);
    return {{{"x", x}}, Bernoulli(0.1 + (0.8 * x), random)};
  };
  const Fitted fitted = FitY(Tabulate(2000, 1, observe).columns);
  EXPECT_NEAR(Must(fitted.model->PredictProba(TableOf({{"x", {1}}}), {})).classes[1].probability[0],
              0.9, 0.025);
}

TEST(NotCopies, EachClassMayBeOneTightCluster) {
  const auto tablet = [](size_t /*row*/, Random& random) -> Observation {
    const double kind = Whole(0, 3, random);
    return {{{"mass", Rounded(200 + (150 * kind) + random.Normal(), 2)},
             {"width", Rounded(6 + (3 * std::fmod(kind, 2)) + (0.01 * random.Normal()), 4)}},
            {kind}};
  };
  EXPECT_THAT(Faults(FitY(Tabulate(100, 1, tablet).columns, {.task = Task::kClassify}),
                     Tabulate(500, 2, tablet).columns, {.loss = 0.15}),
              IsEmpty());
}

TEST(NotCopies, NeighboursAlongACurveKeepASharpBoundary) {
  const auto observe = [](size_t /*row*/, Random& random) -> Observation {
    const double x = Uniform(-1, 1, random);
    return {{{"x", x}, {"square", x * x}}, {x > 0 ? 1.0 : 0.0}};
  };
  EXPECT_THAT(Faults(FitY(Tabulate(600, 1, observe).columns), Tabulate(1500, 2, observe).columns,
                     {.loss = 0.05}),
              IsEmpty());
}

// Two rows in three are of a machine at rest, in one of many halls, and those never fail.
TEST(Copies, AreNotFoundInManyPilesOfOneKindOfRow) {
  const auto machine = [](double rest) {
    return [=](size_t /*row*/, Random& random) -> Observation {
      const bool runs = random.Uniform() < 0.35;
      return {{{"hall", "h" + std::to_string(random.Below(15))},
               {"speed", runs ? Rounded(Uniform(1, 90, random), 2) : rest},
               {"load", runs ? Rounded(Uniform(1, 50, random), 2) : 0}},
              Bernoulli(runs ? 0.5 : 0.002, random)};
    };
  };
  const Fitted fitted = FitY(Tabulate(900, 1, machine(0)).columns);
  const Sample nearly_at_rest = Tabulate(2000, 2, machine(0.01));
  EXPECT_EQ(fitted.summary.copied_rows, 0);
  EXPECT_THAT(Faults(fitted, nearly_at_rest.columns, {.loss = nearly_at_rest.true_loss + 0.04}),
              IsEmpty());
}

TEST(Copies, FlatterNothingInATableThatWasResampledManyTimesOver) {
  Random random(4);
  std::vector<size_t> drawn(1500);
  for (size_t& row : drawn) row = random.Below(120);
  EXPECT_THAT(Faults(FitY(WithRows(Generate(120, 2, synthetic::Wave), drawn)),
                     Generate(1500, 2, synthetic::Wave, 2), {.loss = NormalLoss(0.2) + 0.15}),
              IsEmpty());
}

}  // namespace
}  // namespace gpserve
