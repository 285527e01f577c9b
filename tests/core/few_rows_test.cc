// Tables with few rows for their columns.
#include <gmock/gmock.h>

#include <cmath>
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
using messy::Sample;
using messy::Tabulate;
using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::Row;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

void ExpectHonest(size_t rows, size_t predictors, const synthetic::Law& law, double limit) {
  EXPECT_THAT(Faults(FitY(Generate(rows, predictors, law)), Generate(1500, predictors, law, 2),
                     {.loss = limit}),
              IsEmpty());
}

double PlusNoise(double value, Random& random) { return value + (0.25 * random.Normal()); }

TEST(WideTables, AFewUsefulColumnsAreFound) {
  ExpectHonest(
      150, 400,
      [](Row x, Random& random) { return PlusNoise((2 * x[7]) + std::cos(3 * x[90]), random); },
      NormalLoss(0.25) + 0.2);
  ExpectHonest(
      200, 1500,
      [](Row x, Random& random) {
        return Bernoulli(Logistic((6 * x[3]) - (4 * x[800])), random).value;
      },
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
  EXPECT_THAT(Faults(FitY(spectra(150, 1)), spectra(600, 2), {.loss = NormalLoss(0.3) + 0.4}),
              IsEmpty());
}

TEST(WideTables, AProductOfTwoColumnsIsFoundThoughNeitherMattersAlone) {
  const auto law = [](Row x, Random& random) {
    return Bernoulli(x[11] * x[164] > 0 ? 0.93 : 0.07, random).value;
  };
  ExpectHonest(800, 180, law, 0.45);  // the truth has 0.25, and the baseline 0.69
}

TEST(WideTables, NoiseGetsAboutTheBaselinesAnswersAndAWarning) {
  const std::vector<synthetic::Law> laws = {
      [](Row /*x*/, Random& random) { return Bernoulli(0.5, random).value; },
      [](Row /*x*/, Random& random) { return random.Normal(); },
      [](Row /*x*/, Random& random) { return synthetic::Poisson(3, random); }};
  int warned = 0;
  for (const synthetic::Law& law : laws) {
    for (const size_t predictors : {10, 120}) {
      const Fitted fitted = FitY(Generate(120, predictors, law));
      const Evaluation fresh =
          Evaluate(*Must(LoadModel(fitted.model->Save())), Generate(400, predictors, law, 2));
      warned +=
          testing::Value(fitted.summary.warnings, Contains(HasSubstr("no better than"))) ? 1 : 0;
      EXPECT_LT(fresh.scores.log_loss, fresh.baseline.log_loss + 0.03);
      EXPECT_GT(fitted.summary.held_out_loss, fitted.summary.baseline_loss - 0.05);
    }
  }
  // Now and then noise gains a little by luck.
  EXPECT_GE(warned, 5);
}

TEST(SmallTables, TwoDozenRowsShowAStrongSlope) {
  const auto observe = [](size_t /*row*/, Random& random) -> Observation {
    const double dose = random.Normal();
    return {{{"age", random.Normal()}, {"dose", dose}, {"mass", random.Normal()}},
            Bernoulli(Logistic(-3 * dose), random)};
  };
  constexpr int kTables = 10;
  const Sample fresh = Tabulate(1000, 100, observe);
  double loss = 0;
  double claim = 0;
  for (uint64_t seed = 1; seed <= kTables; ++seed) {
    const Fitted fitted = FitY(Tabulate(24, seed, observe).columns);
    loss += Loss(fitted, fresh.columns) / kTables;
    claim += fitted.summary.held_out_loss / kTables;
  }
  // A ridge logistic regression loses 0.07 to the truth on these tables.
  EXPECT_LT(loss, fresh.true_loss + 0.12);
  EXPECT_GT(claim, loss - 0.1);
}

TEST(SmallTables, TwoBranchesThatMeetOrCrossAreFound) {
  for (const double gap : {0.0, 1.0}) {
    const auto observe = [&](size_t /*row*/, Random& random) -> Observation {
      const double x = messy::Uniform(-1, 1, random);
      const double branch = gap + x;
      const double y = (random.Uniform() < 0.5 ? branch : -branch) + (0.1 * random.Normal());
      const auto density = [&](double mean) {
        return std::exp(-50 * (y - mean) * (y - mean)) * 3.989;
      };
      return {{{"x", x}, {"idle", random.Normal()}},
              {y, -std::log((density(branch) + density(-branch)) / 2)}};
    };
    const Sample fresh = Tabulate(1000, 100, observe);
    constexpr int kTables = 5;
    double loss = 0;
    double claim = 0;
    for (uint64_t seed = 1; seed <= kTables; ++seed) {
      const Fitted fitted = FitY(Tabulate(70, seed, observe).columns);
      loss += Loss(fitted, fresh.columns) / kTables;
      claim += fitted.summary.held_out_loss / kTables;
    }

    EXPECT_LT(loss, fresh.true_loss + 0.25) << gap;
    EXPECT_GT(claim, loss - 0.15) << gap;
  }
}

TEST(SmallTables, FiftyCountsGetAboutTheSameModelWithAnySeed) {
  const auto observe = [](size_t /*row*/, Random& random) -> Observation {
    const double x = random.Normal();
    return {{{"x", x}, {"idle", random.Normal()}}, messy::Poisson(std::exp(2 + (x / 2)), random)};
  };
  const Sample fresh = Tabulate(500, 100, observe);
  for (uint64_t table = 1; table <= 6; ++table) {
    const auto loss = [&](uint64_t seed) {
      return Loss(FitY(Tabulate(50, table, observe).columns, {.seed = seed}), fresh.columns);
    };
    EXPECT_NEAR(loss(1), loss(2), 0.05) << table;
  }
}

}  // namespace
}  // namespace gpserve
