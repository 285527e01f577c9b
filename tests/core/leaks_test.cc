// Columns that give the target away, and sorted predictors that only seem to.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Faults;
using messy::Logistic;
using messy::Loss;
using messy::Normal;
using messy::Observation;
using messy::Rounded;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using messy::Whole;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::NormalLoss;
using synthetic::Row;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Columns Numbered(Columns columns, double first, double trend = 0) {
  Column id{"id"};
  for (double& y : columns.back().numbers) {
    id.numbers.push_back(first++);
    y += trend * id.numbers.back();
  }
  columns.push_back(id);
  return columns;
}

TEST(RowNumbers, AreLeftOutUnlessTheyCarryATrend) {
  const Columns columns = Generate(300, 1, synthetic::Wave);
  const Fitted idle = FitY(Numbered(columns, 1));
  EXPECT_THAT(idle.summary.columns[1].note, HasSubstr("numbers the rows"));
  EXPECT_THAT(Faults(idle, Numbered(Generate(1000, 1, synthetic::Wave, 2), 5000),
                     {.loss = NormalLoss(0.2) + 0.08}),
              IsEmpty());
  EXPECT_THAT(Faults(FitY(Numbered(columns, 1, 0.01)),
                     Numbered(Generate(300, 1, synthetic::Wave, 2), 1, 0.01),
                     {.loss = NormalLoss(0.2) + 0.12}),
              IsEmpty());
}

TEST(RowNumbers, DoNotGiveAwayTheClassOfASortedFile) {
  Columns columns = Generate(200, 1, [](Row x, Random& /*random*/) { return x[0]; });
  for (size_t i = 0; i < 200; ++i) {
    columns[1].numbers[i] = (i / 50) % 2 == 0 || i == 199 ? 0 : 1;
    columns[0].numbers[i] += columns[1].numbers[i];
  }
  EXPECT_EQ(FitY(Numbered(columns, 1)).summary.columns[1].kind, ColumnKind::kIgnored);
}

// Distinct whole numbers below `end`, in order and with uneven gaps.
std::vector<double> SortedDraws(size_t count, size_t end) {
  std::vector<double> values(end);
  std::iota(values.begin(), values.end(), 0);
  Random(7).Shuffle(values);
  values.resize(count);
  std::ranges::sort(values);
  return values;
}

TEST(RowNumbers, AreNotAnUnevenPredictorOfClassesThatTheFileIsSortedBy) {
  const auto plot = [](double altitude, Random& random) -> Observation {
    return {{{"altitude", altitude}, {"slope", random.Normal()}},
            Bernoulli(Logistic((260 - altitude) / 10), random)};
  };
  const std::vector<double> altitudes = SortedDraws(110, 600);
  const Fitted fitted = FitY(Tabulate(110, 1, [&](size_t row, Random& random) {
                               return plot(altitudes[row], random);
                             }).columns);
  const Sample fresh = Tabulate(
      1000, 2, [&](size_t /*row*/, Random& random) { return plot(Whole(0, 599, random), random); });
  EXPECT_EQ(fitted.summary.columns[0].kind, ColumnKind::kNumeric);
  EXPECT_THAT(Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.1}), IsEmpty());
}

TEST(RowNumbers, AreNotAnUnevenPredictorOfNumbersThatTheFileIsSortedBy) {
  const auto battery = [](double cycles, Random& random) -> Observation {
    return {{{"cycles", cycles}, {"cells", Whole(2, 6, random)}},
            Normal(100 - (cycles / 200), 0.05, random)};
  };
  const std::vector<double> cycles = SortedDraws(40, 9000);
  const Fitted fitted = FitY(Tabulate(40, 1, [&](size_t row, Random& random) {
                               return battery(cycles[row], random);
                             }).columns);
  const Sample fresh = Tabulate(500, 2, [&](size_t /*row*/, Random& random) {
    return battery(Whole(0, 8999, random), random);
  });
  EXPECT_EQ(fitted.summary.columns[0].kind, ColumnKind::kNumeric);
  EXPECT_LT(Loss(fitted, fresh.columns), fresh.true_loss + 0.8);
}

// The gross weight is the sum of two columns, but for the error of the scales.
Columns Loads(double error) {
  return Tabulate(400, 1,
                  [&](size_t /*row*/, Random& random) -> Observation {
                    const double tare = Rounded(Uniform(40, 120, random), 2);
                    const double cargo = Rounded(Uniform(10, 100, random), 2);
                    return {{{"length", random.Normal()},
                             {"tare", tare},
                             {"speed", random.Normal()},
                             {"cargo", cargo}},
                            {Rounded(tare + cargo + (error * random.Normal()), 2)}};
                  })
      .columns;
}

TEST(Leaks, TwoColumnsThatAddUpToTheTargetAreNamed) {
  std::string warnings;
  for (const std::string& warning : FitY(Loads(0)).summary.warnings) warnings += warning + "\n";
  EXPECT_THAT(warnings, AllOf(HasSubstr("tare"), HasSubstr("cargo"), Not(HasSubstr("speed"))));
}

TEST(Leaks, TwoGoodPredictorsAreNone) { EXPECT_THAT(FitY(Loads(12)).summary.warnings, IsEmpty()); }

}  // namespace
}  // namespace gpserve
