// Tables on which a careless fit is confidently wrong. Each stands for a whole kind.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <tuple>

#include "tests/core/learned.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;
using testing::HasSubstr;

using Columns = std::vector<Column>;

// The best possible loss on normal noise.
double NormalLoss(double sd) {
  return std::log(sd * std::sqrt(2 * std::numbers::pi * std::numbers::e));
}

double Coin(double logit, Random& random) {
  return random.Uniform() * (1 + std::exp(-logit)) < 1 ? 1 : 0;
}

// The loss on fresh rows is within the limit, the fit claimed little better, and a stored model
// agrees.
void ExpectHonest(const Fitted& fitted, const Columns& fresh, double limit, bool foreseen = true) {
  const Scores scores = Evaluate(*fitted.model, fresh).scores;
  EXPECT_LT(scores.log_loss, limit);
  if (foreseen) {
    EXPECT_GT(fitted.summary.held_out_loss, scores.log_loss - 0.15);
  }
  if (!scores.coverage.empty()) {
    EXPECT_NEAR(scores.coverage[2].observed, 0.9, 0.06);
  }
  EXPECT_EQ(Evaluate(*Must(LoadModel(fitted.model->Save())), fresh).scores.log_loss,
            scores.log_loss);
}

void ExpectHonest(size_t rows, size_t predictors, const synthetic::Law& law, double limit,
                  const FitOptions& options = {}) {
  ExpectHonest(FitY(Generate(rows, predictors, law), options), Generate(1500, predictors, law, 2),
               limit);
}

// The target depends on x1 and on the sum of an N(0, 1) effect for each column of levels.
Columns WithLevels(size_t rows, const std::vector<size_t>& levels,
                   const std::function<double(double, Random&)>& target, uint64_t seed = 1) {
  Columns columns =
      Generate(rows, 1, [](Row x, Random& /*random*/) { return std::sin(3 * x[0]); }, seed);
  Random random(seed, 1);
  for (const size_t count : levels) {
    Column column{"level" + std::to_string(columns.size())};
    for (double& sum : columns[1].numbers) {
      const size_t level = random.Below(count);
      column.text.push_back("l" + std::to_string(level));
      sum += Random(columns.size(), level).Normal();
    }
    columns.push_back(std::move(column));
  }
  for (double& y : columns[1].numbers) y = target(y, random);
  return columns;
}

double PlusNoise(double value, Random& random) { return value + (0.25 * random.Normal()); }

TEST(Levels, AnyNumberOfThemIsLearnedAboutAsWellAsTheirRowsAllow) {
  for (const size_t levels : {12, 16, 17, 40, 41, 48, 49, 150}) {
    SCOPED_TRACE(levels);
    ExpectHonest(FitY(WithLevels(12 * levels + 200, {levels}, PlusNoise)),
                 WithLevels(1500, {levels}, PlusNoise, 2), NormalLoss(0.25) + 0.17);
  }
}

TEST(Levels, SeveralCrossedColumnsAreLearnedTogether) {
  ExpectHonest(FitY(WithLevels(1500, {60, 90, 120}, PlusNoise)),
               WithLevels(1500, {60, 90, 120}, PlusNoise, 2), NormalLoss(0.25) + 0.25);
}

TEST(Levels, AClassifierOfLevelsAloneIsNotInverted) {
  for (const size_t levels : {25, 70, 300}) {
    SCOPED_TRACE(levels);
    const auto coin = [](double value, Random& random) { return Coin(2 * value, random); };
    ExpectHonest(FitY(WithLevels(20 * levels, {levels}, coin), {.ignore = {"x1"}}),
                 WithLevels(3000, {levels}, coin, 2), 0.62);
  }
}

TEST(Levels, AnUnseenOneGetsTheSpreadBetweenThem) {
  Columns fresh = WithLevels(1500, {5000}, PlusNoise, 2);
  std::ranges::fill(fresh[2].text, "new");
  ExpectHonest(FitY(WithLevels(1500, {150}, PlusNoise)), fresh,
               NormalLoss(std::hypot(1, 0.25)) + 0.08, /*foreseen=*/false);
}

TEST(Levels, EachCanHaveASlopeOfItsOwn) {
  const auto sloped = [](uint64_t seed) {
    Columns columns =
        WithLevels(1500, {70}, [](double value, Random& /*random*/) { return value; }, seed);
    Random random(seed, 2);
    for (size_t i = 0; i < 1500; ++i) {
      const double x = columns[0].numbers[i];
      columns[1].numbers[i] = PlusNoise(2 * x * (columns[1].numbers[i] - std::sin(3 * x)), random);
    }
    return columns;
  };
  ExpectHonest(FitY(sloped(1)), sloped(2), NormalLoss(0.25) + 0.15);
}

TEST(Weights, OnlyTheirRatiosCount) {
  for (const synthetic::Law& law :
       {synthetic::Law(synthetic::TwoClasses), synthetic::Law(synthetic::Wave)}) {
    Columns columns = Generate(150, 2, law);
    const Record without = Learned(FitY(columns));
    columns.push_back({"w", std::vector(150, 1e-7)});
    EXPECT_TRUE(Learned(FitY(columns, {.weight = "w"})) == without);
    Random random(5);
    for (double& weight : columns.back().numbers) weight = std::exp(random.Normal());
    const Record uneven = Learned(FitY(columns, {.weight = "w"}));
    for (double& weight : columns.back().numbers) weight *= 3e11;
    EXPECT_TRUE(Learned(FitY(columns, {.weight = "w"})) == uneven);
    EXPECT_FALSE(uneven == without);
  }
}

TEST(Weights, BalancingARareClassMovesTheOddsAndMemorisesNothing) {
  Columns columns =
      Generate(3000, 2, [](Row x, Random& random) { return Coin((2 * x[0]) - 4.5, random); });
  const auto rare = static_cast<double>(std::ranges::count(columns[2].numbers, 1));
  Column weights{"w"};
  for (const double y : columns[2].numbers) weights.numbers.push_back(y == 1 ? 3000 - rare : rare);
  columns.push_back(weights);
  const Columns asked = Generate(300, 2, synthetic::TwoClasses, 2);
  const ClassAnswer answer =
      Must(FitY(columns, {.weight = "w"}).model->PredictProba(TableOf(asked), {}));
  for (size_t i = 0; i < 300; ++i) {
    const double odds = std::exp((2 * asked[0].numbers[i]) - 4.5) * (3000 - rare) / rare;
    EXPECT_NEAR(answer.classes[1].probability[i], odds / (1 + odds), 0.2);
  }
}

TEST(Copies, AddNothingWithOrWithoutIdsAndHoweverManyAreCopied) {
  for (const synthetic::Law& law :
       {synthetic::Law(synthetic::TwoClasses), synthetic::Law(synthetic::Wave)}) {
    for (const size_t every : {1, 3}) {
      Columns columns = Generate(120, 2, law);
      const Record once = Learned(FitY(columns));
      for (size_t row = 0; row < 120; row += every) {
        for (Column& column : columns) column.numbers.push_back(column.numbers[row]);
      }
      EXPECT_EQ(FitY(columns).summary.copied_rows, 120 / every);
      Column name{"name"};
      Column number{"number"};
      for (size_t row = 0; row < columns[0].size(); ++row) {
        name.text.push_back("r" + std::to_string(row));
        number.numbers.push_back(static_cast<double>(row));
      }
      columns.insert(columns.end(), {name, number});
      EXPECT_TRUE(Learned(FitY(columns)) == once);
    }
  }
}

Columns Repeated(Columns columns, const std::function<int()>& times) {
  for (size_t row = 0, rows = columns[0].size(); row < rows; ++row) {
    for (int copy = times(); copy > 1; --copy) {
      for (Column& column : columns) column.numbers.push_back(column.numbers[row]);
    }
  }
  return columns;
}

TEST(Copies, AreFoundThoughRoundedOrStampedAnew) {
  Columns columns = Repeated(Generate(150, 2, synthetic::Wave), [] { return 2; });
  Random random(3);
  Column stamp{"stamp"};
  for (size_t row = 0; row < 300; ++row) stamp.numbers.push_back(random.Uniform());
  columns.push_back(stamp);
  for (double& x : columns[0].numbers | std::views::drop(150)) x = std::round(x * 1000) / 1000;
  EXPECT_EQ(FitY(columns).summary.copied_rows, 150);
}

TEST(Copies, AreFoundThoughEveryNumberWasJitteredButRepeatedMeasurementsStay) {
  const auto flip = [](Row /*x*/, Random& random) { return Coin(0, random); };
  Columns columns = Repeated(Generate(200, 3, flip), [] { return 3; });
  Random random(5);
  for (Column& column : columns | std::views::take(3)) {
    for (double& x : column.numbers) x += 0.002 * random.Normal();
  }
  const Fitted fitted = FitY(columns);
  EXPECT_GT(fitted.summary.copied_rows, 380);
  ExpectHonest(fitted, Generate(1500, 3, flip, 2), std::numbers::ln2 + 0.02);

  for (const double logit : {0, -4}) {
    for (double& y : columns[3].numbers) y = Coin(logit, random);
    EXPECT_EQ(FitY(columns).summary.copied_rows, 0);
  }

  Columns line = Generate(600, 2, [](Row x, Random& /*random*/) { return x[0] > 0 ? 1 : 0; });
  std::ranges::transform(line[0].numbers, line[1].numbers.begin(), [](double x) { return x * x; });
  EXPECT_EQ(FitY(line).summary.copied_rows, 0);
}

TEST(Copies, OfAWholeTableAreFoundOnDiscretePredictorsToo) {
  Columns columns = Generate(200, 2, [](Row /*x*/, Random& random) { return Coin(0, random); });
  for (const size_t j : {0, 1}) {
    for (double& x : columns[j].numbers) x = std::round(4 * x);
  }
  EXPECT_EQ(FitY(Repeated(columns, [] { return 3; })).summary.copied_rows, 400);
}

TEST(Copies, AreNotDrawsFromAFewSettingsNorRowsOfAGridNorRowsWithCounts) {
  Random random(4);
  Columns settings = Repeated(Generate(30, 4, synthetic::TwoClasses),
                              [&] { return 30 + static_cast<int>(random.Below(20)); });
  EXPECT_EQ(FitY(settings).summary.copied_rows, 0);

  Columns grid = {{"x1"}, {"x2"}, {"x3"}, {"y"}};
  for (int i = 0; i < 343; ++i) {
    for (int j = 0, rest = i; j < 3; ++j, rest /= 7)
      grid[static_cast<size_t>(j)].numbers.push_back((rest % 7) - 3);
    grid[3].numbers.push_back(std::cos(grid[0].numbers.back()) +
                              std::exp(grid[1].numbers.back() / 3) +
                              std::sin(grid[2].numbers.back()));
  }
  EXPECT_EQ(FitY(grid, {.task = Task::kRegress}).summary.copied_rows, 0);

  // Related columns make the runs of a design look alike, and its last factor seldom matters.
  Columns design = {{"x1"}, {"x2"}, {"x3"}, {"x4"}, {"x5"}, {"y"}};
  for (int shape = 0; shape < 12; ++shape) {
    for (int turn = 0; turn < 4; ++turn) {
      for (size_t j = 0; j < 4; ++j) design[j].numbers.push_back(std::pow(shape, j + 1));
      design[4].numbers.push_back(turn);
      design[5].numbers.push_back(std::sqrt(shape + 1) + (turn == 3 ? 1e-3 : 0));
    }
  }
  EXPECT_EQ(FitY(design, {.task = Task::kRegress}).summary.copied_rows, 0);

  Columns counted = Repeated(Generate(40, 2, synthetic::TwoClasses), [] { return 2; });
  counted.push_back({"n", std::vector(80, 1.0)});
  EXPECT_EQ(FitY(counted, {.count = "n"}).summary.copied_rows, 0);
}

TEST(Copies, RealRepeatsOnDiscretePredictorsStillCount) {
  const auto law = [](Row x, Random& random) { return Coin(x[0] > 0 ? 2.2 : -2.2, random); };
  Columns columns = Generate(2000, 1, law);
  for (double& x : columns[0].numbers) x = x > 0 ? 1 : 0;
  const Fitted fitted = FitY(columns);
  EXPECT_EQ(fitted.summary.copied_rows, 0);
  EXPECT_NEAR(
      Must(fitted.model->PredictProba(TableOf({{"x1", {1}}}), {})).classes[1].probability[0], 0.9,
      0.025);
}

TEST(WideTables, AFewUsefulColumnsAreFound) {
  ExpectHonest(
      150, 400,
      [](Row x, Random& random) { return PlusNoise((2 * x[7]) + std::cos(3 * x[90]), random); },
      NormalLoss(0.25) + 0.2);
  ExpectHonest(
      200, 1500, [](Row x, Random& random) { return Coin((6 * x[3]) - (4 * x[800]), random); },
      0.4);
}

TEST(WideTables, AWeakSignalInEveryColumnIsFound) {
  const auto spectra = [](size_t rows, uint64_t seed) {
    Columns columns =
        Generate(rows, 300, [](Row /*x*/, Random& random) { return random.Normal(); }, seed);
    for (size_t j = 0; j < 300; ++j) {
      for (size_t i = 0; i < rows; ++i)
        columns[j].numbers[i] +=
            0.15 * std::sin(static_cast<double>(j) / 9) * columns[300].numbers[i];
    }
    return columns;
  };
  // Knowing the loadings would leave a standard deviation of 0.3.
  ExpectHonest(FitY(spectra(150, 1)), spectra(600, 2), NormalLoss(0.3) + 0.4);
}

TEST(WideTables, NoiseGetsTheBaselinesAnswers) {
  const auto coin = [](Row /*x*/, Random& random) { return Coin(0, random); };
  const auto noise = [](Row /*x*/, Random& random) { return random.Normal(); };
  int given_way = 0;
  for (const synthetic::Law& law : {synthetic::Law(coin), synthetic::Law(noise)}) {
    for (const size_t predictors : {10, 120}) {
      const Fitted fitted = FitY(Generate(120, predictors, law));
      const Evaluation fresh =
          Evaluate(*Must(LoadModel(fitted.model->Save())), Generate(200, predictors, law, 2));
      // Now and then noise gains a little by luck.
      const bool gave_way = testing::Value(fitted.summary.warnings,
                                           testing::ElementsAre(HasSubstr("baseline's answers")));
      given_way += gave_way ? 1 : 0;
      EXPECT_NEAR(fresh.scores.log_loss, fresh.baseline.log_loss, gave_way ? 0 : 0.03);
      EXPECT_NEAR(fitted.summary.held_out_loss, fitted.summary.baseline_loss, gave_way ? 0 : 0.03);
    }
  }
  EXPECT_GE(given_way, 3);
}

TEST(Gaps, ABlankIsAnsweredSmoothlyHoweverFewTrainingHad) {
  const auto law = [](Row x, Random& random) {
    return (4 * std::erf(x[0])) + x[1] + (0.05 * random.Normal());
  };
  Columns fresh = Generate(800, 2, law, 2);
  std::ranges::fill(fresh[0].numbers, NAN);
  for (const int blanks : {0, 1, 4, 12, 30, 200}) {
    SCOPED_TRACE(blanks);
    Columns columns = Generate(700, 2, law);
    std::fill_n(columns[0].numbers.begin(), blanks, NAN);
    // It is nearly uniform, over a range of 6.7.
    const Scores scores = Evaluate(*FitY(columns).model, fresh).scores;
    EXPECT_LT(scores.log_loss, std::log(6.7) + 0.35);
    EXPECT_NEAR(scores.coverage[2].observed, 0.92, 0.08);
  }
}

TEST(Gaps, AFarRepeatedValueIsAStateOfItsOwn) {
  Columns columns = Generate(500, 1, synthetic::Wave);
  for (size_t i = 0; i < 500; i += 3) {
    columns[0].numbers[i] = i % 2 == 0 ? -999 : 99'999;
    columns[1].numbers[i] = (i % 2 == 0 ? 2 : -2) + (columns[1].numbers[i] / 10);
  }
  const Fitted fitted = FitY(columns);
  EXPECT_THAT(fitted.summary.columns[0].note,
              testing::AllOf(HasSubstr("-999 is far"), HasSubstr("99999 is far")));
  ExpectHonest(fitted, Generate(1000, 1, synthetic::Wave, 2), NormalLoss(0.2) + 0.08,
               /*foreseen=*/false);
  EXPECT_NEAR(Must(fitted.model->ConditionalDensity(TableOf({{"x1", {-999}}}), {})).mean[0], 2,
              0.1);
}

Columns Numbered(Columns columns, double first, double trend = 0) {
  Column id{"id"};
  for (double& y : columns.back().numbers) {
    id.numbers.push_back(first++);
    y += trend * id.numbers.back();
  }
  columns.push_back(id);
  return columns;
}

TEST(Counters, AreLeftOutUnlessTheyCarryATrend) {
  const Columns columns = Generate(300, 1, synthetic::Wave);
  const Fitted idle = FitY(Numbered(columns, 1));
  EXPECT_THAT(idle.summary.columns[1].note, HasSubstr("numbers the rows"));
  ExpectHonest(idle, Numbered(Generate(1000, 1, synthetic::Wave, 2), 5000), NormalLoss(0.2) + 0.08);
  ExpectHonest(FitY(Numbered(columns, 1, 0.01)),
               Numbered(Generate(300, 1, synthetic::Wave, 2), 1, 0.01), NormalLoss(0.2) + 0.12);
}

TEST(Counters, DoNotGiveAwayTheClassOfASortedFile) {
  Columns columns = Generate(200, 1, [](Row x, Random& /*random*/) { return x[0]; });
  for (size_t i = 0; i < 200; ++i) {
    columns[1].numbers[i] = (i / 50) % 2 == 0 || i == 199 ? 0 : 1;
    columns[0].numbers[i] += columns[1].numbers[i];
  }
  EXPECT_EQ(FitY(Numbered(columns, 1)).summary.columns[1].kind, ColumnKind::kIgnored);
}

TEST(Detail, AColumnOverManyDecadesIsKept) {
  const auto decades = [](size_t rows, uint64_t seed) {
    Columns columns = Generate(rows, 1, synthetic::Wave, seed);
    for (double& x : columns[0].numbers) x = std::pow(10, 7 * x);
    return columns;
  };
  ExpectHonest(FitY(decades(400, 1)), decades(1500, 2), NormalLoss(0.2) + 0.08);
}

TEST(Detail, ManyCyclesAreFollowed) {
  ExpectHonest(
      1200, 2, [](Row x, Random& random) { return PlusNoise(std::sin(110 * x[0]) + x[1], random); },
      NormalLoss(0.25) + 0.3);
  ExpectHonest(
      1500, 1, [](Row x, Random& random) { return Coin(5 * std::sin(90 * x[0]), random); }, 0.35);
}

TEST(Detail, TinyNoiseIsSeen) {
  ExpectHonest(
      400, 1, [](Row x, Random& random) { return std::sin(2 * x[0]) + (2e-5 * random.Normal()); },
      NormalLoss(2e-5) + 0.5);
}

TEST(Detail, ModesFarApartAreEachResolved) {
  const auto three = [](Row x, Random& random) {
    return (1000 * static_cast<double>(random.Below(3))) + synthetic::Wave(x, random);
  };
  ExpectHonest(700, 1, three, NormalLoss(0.2) + std::log(3) + 0.15);
  // These overlap until the slope is taken out.
  const auto sloping = [](Row x, Random& random) {
    return (5 * x[0]) + (3 * Coin(0, random)) + (0.03 * random.Normal());
  };
  ExpectHonest(600, 1, sloping, NormalLoss(0.03) + std::log(2) + 0.15);
}

TEST(Detail, ValuesCrowdedAtABoundAreFollowed) {
  // The entropy of u^6 is 1 - 6 + log 6.
  const auto crowded = [](Row /*x*/, Random& random) { return 5 + std::pow(random.Uniform(), 6); };
  for (const FitOptions& options :
       {FitOptions{.lower_bound = 5}, FitOptions{.lower_bound = 5, .upper_bound = 6}}) {
    // The scores have a standard deviation of 5, so the claim can be 0.25 out by chance.
    ExpectHonest(FitY(Generate(1500, 1, crowded), options), Generate(1500, 1, crowded, 2),
                 std::log(6) - 5 + 0.35, /*foreseen=*/false);
  }
}

TEST(Bounds, FarOnesDoNotBlurTheDirectForm) {
  ExpectHonest(300, 0, synthetic::TwoBumps, NormalLoss(0.5) + std::log(2) + 0.08,
               {.lower_bound = -1e6, .upper_bound = 1e6, .form = Form::kDirect});
}

TEST(Regression, AFailedTrialSpoilsNothing) {
  Columns columns = Generate(40, 1, synthetic::Wave);
  columns[1].numbers[7] = 1e6;
  const Fitted fitted = FitY(columns, {.task = Task::kRegress});
  EXPECT_THAT(fitted.summary.warnings, testing::ElementsAre(HasSubstr("1 left out")));
  EXPECT_LT(Evaluate(*fitted.model, Generate(1000, 1, synthetic::Wave, 2)).scores.log_loss,
            NormalLoss(0.2) + 0.25);
  const Columns candidates = Generate(100, 1, synthetic::Wave, 3);
  const size_t row = Must(fitted.model->Suggest(TableOf(candidates), {.goal = Goal::kMinimize}))
                         .suggestions[0]
                         .row;
  EXPECT_NEAR(candidates[0].numbers[row - 1], -std::numbers::pi / 6, 0.2);
}

TEST(Regression, LoneWildTargetsOfAnySizeSpoilNothingAndSoundOnesAllStay) {
  for (const uint64_t seed : {1, 2, 3}) {
    Columns columns = Generate(60, 1, synthetic::Wave, seed);
    EXPECT_THAT(FitY(columns, {.task = Task::kRegress}).summary.warnings, testing::IsEmpty());
    for (const auto& [row, x, y] : {std::tuple{3U, -0.5, 15.3}, {9U, 0.4, -4.1}}) {
      columns[0].numbers[row] = x;
      columns[1].numbers[row] = y;
    }
    const Fitted fitted = FitY(columns, {.task = Task::kRegress});
    EXPECT_THAT(fitted.summary.warnings, testing::ElementsAre(HasSubstr("2 left out")));
    EXPECT_LT(Evaluate(*fitted.model, Generate(1000, 1, synthetic::Wave, 9)).scores.log_loss,
              NormalLoss(0.2) + 0.2);
  }
}

TEST(Regression, KeepsAPeakWithFlanksASteepEdgeAndAHeavyTail) {
  const auto peak = [](Row x, Random& random) {
    return (3 * std::exp(-400 * x[0] * x[0])) + (0.02 * random.Normal());
  };
  const auto edge = [](Row x, Random& random) {
    return (1 / (x[0] + 1.01)) + (0.05 * random.Normal());
  };
  const auto heavy = [](Row x, Random& random) { return x[0] + std::exp(1.2 * random.Normal()); };
  for (const synthetic::Law& law : std::vector<synthetic::Law>{peak, edge, heavy}) {
    for (const uint64_t seed : {1, 2, 3}) {
      EXPECT_THAT(FitY(Generate(200, 1, law, seed), {.task = Task::kRegress}).summary.warnings,
                  testing::Each(testing::Not(HasSubstr("accidents"))));
    }
  }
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

TEST(Regression, AskingForTheLatentFunctionChangesNoOtherAnswer) {
  const Fitted fitted = FitY(Generate(600, 4, synthetic::Wave), {.task = Task::kRegress});
  const Table rows = TableOf(Generate(50, 4, synthetic::Wave, 2));
  EXPECT_EQ(Must(fitted.model->ConditionalDensity(rows, {.moments = true})).sd,
            Must(fitted.model->ConditionalDensity(rows, {.moments = true, .latent = true})).sd);
}

TEST(MessyTables, WideTablesOfCountsWithoutSignalGiveWay) {
  for (const uint64_t seed : {114U, 124U, 208U}) {
    const messy::Outcome outcome = messy::Try(seed, /*most_cells=*/1e6);
    EXPECT_LT(outcome.harm(), 0.01) << outcome.description;
  }
}

TEST(MessyTables, ASampleIsHonest) {
  int failed = 0;
  for (uint64_t seed = 5000; seed < 5040; ++seed) {
    const messy::Outcome outcome = messy::Try(seed, /*most_cells=*/5000);
    EXPECT_LT(outcome.harm(), 0.3) << outcome.description;
    failed += outcome.harm() > 0.05 || outcome.overclaims() ||
                      (outcome.has_judged_intervals() && !outcome.covers())
                  ? 1
                  : 0;
  }
  EXPECT_LE(failed, 2);
}

}  // namespace
}  // namespace gpserve
