// Drift where the rows depend on each other, and where the columns do.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "core/data/reservoir.h"
#include "core/insight/sample_design.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Cells = std::vector<Column>;

// A model that has been stored and loaded.
class Watcher {
 public:
  explicit Watcher(Cells training, const FitOptions& options = {})
      : fitted_(synthetic::FitY(std::move(training), options)), model_(Must(LoadModel(record()))) {}

  Record record() const { return fitted_.model->Save(); }
  void Load(const Record& record) { model_ = Must(LoadModel(record)); }

  std::vector<std::string> Drifted(Cells rows) const {
    const auto monitor = Must(model_->WatchDrift(fitted_.summary.columns));
    EXPECT_TRUE(monitor->Add(synthetic::TableOf(std::move(rows))).ok());
    const DriftReport report = Must(monitor->Result());
    std::vector<std::string> names;
    for (const Shift& shift : report.columns) {
      if (shift.drifted) names.push_back(shift.column);
    }
    if (report.drifted && names.empty()) names.emplace_back("(predictions)");
    return names;
  }

  int Alarms(uint64_t tables, const std::function<Cells(uint64_t)>& draw) const {
    int alarms = 0;
    for (uint64_t seed = 1; seed <= tables; ++seed) alarms += Drifted(draw(seed)).empty() ? 0 : 1;
    return alarms;
  }

 private:
  Fitted fitted_;
  std::shared_ptr<const Model> model_;
};

Cells Picked(Cells columns, const std::vector<Index>& rows) {
  for (Column& column : columns) column = column.WithRows(rows);
  return columns;
}

Cells Shifted(Cells columns, size_t column, double by) {
  for (double& cell : columns[column].numbers) cell += by;
  return columns;
}

// A stationary AR(1) with a variance of 1.
std::vector<double> Autoregression(size_t rows, double rho, Random& random) {
  std::vector<double> series(rows);
  for (double last = random.Normal(); double& value : series)
    last = value = (rho * last) + (std::sqrt(1 - (rho * rho)) * random.Normal());
  return series;
}

// The height is a patient's own, and the dose varies freely.
Cells Visits(int patients, int each, uint64_t seed) {
  Random random(seed);
  Cells columns = {{"height"}, {"dose"}, {"patient"}, {"y"}};
  for (int patient = 0; patient < patients; ++patient) {
    const double height = random.Normal();
    const double level = random.Normal();
    for (int visit = 0; visit < each; ++visit) {
      const double dose = random.Normal();
      columns[0].numbers.push_back(height);
      columns[1].numbers.push_back(dose);
      columns[2].text.push_back(std::to_string(seed) + "/" + std::to_string(patient));
      columns[3].numbers.push_back(level + height + dose + random.Normal() > 0 ? 1 : 0);
    }
  }
  return columns;
}

// The load and the state linger, and the noise does not.
Cells Readings(size_t rows, uint64_t seed) {
  Random random(seed);
  Cells columns = {{"load", Autoregression(rows, 0.95, random)}, {"noise"}, {"state"}, {"y"}};
  for (size_t row = 0; const double state : Autoregression(rows, 0.95, random)) {
    columns[1].numbers.push_back(random.Normal());
    columns[2].text.emplace_back(state > 0 ? "on" : "off");
    columns[3].numbers.push_back(columns[0].numbers[row++] + random.Normal() > 0 ? 1 : 0);
  }
  return columns;
}

Cells WithTime(Cells columns, double first) {
  columns.push_back({"t", Iota<double>(columns[0].size())});
  return Shifted(columns, columns.size() - 1, first);
}

// Columns a and b have this correlation. Beside them are a skewed one, a rare flag and a category.
Cells Related(size_t rows, double rho, uint64_t seed) {
  Random random(seed);
  Cells columns = {{"a"}, {"b"}, {"skewed"}, {"rare"}, {"kind"}, {"y"}};
  for (size_t row = 0; row < rows; ++row) {
    const double a = random.Normal();
    const double b = (rho * a) + (std::sqrt(1 - (rho * rho)) * random.Normal());
    const double z = random.Normal();
    columns[0].numbers.push_back(a);
    columns[1].numbers.push_back(b);
    columns[2].numbers.push_back(std::exp(2 * z));
    columns[3].numbers.push_back(z > 2 ? 1 : 0);
    columns[4].text.emplace_back(z + random.Normal() > 0 ? "p" : "q");
    columns[5].numbers.push_back(a + b + random.Normal() > 1 ? 1 : 0);
  }
  return columns;
}

TEST(EffectiveRows, AreThoseOfTheTextbook) {
  constexpr Index kRows = 20'000;
  Random random(1);
  const auto effective = [&](const std::vector<double>& values, const Vector& groups) {
    const SampleDesign design(Vector::Ones(kRows), ToVector(Iota<double>(kRows)), groups);
    return EffectiveRows(kRows, design.MeanOverPairs(design.Estimate(ToVector(values), kRows / 2)));
  };
  EXPECT_NEAR(effective(Autoregression(kRows, 0, random), {}), kRows, 0.05 * kRows);
  EXPECT_NEAR(effective(Autoregression(kRows, 0.8, random), {}), kRows / 9.0, 0.25 * kRows / 9);

  // Groups of 20, with an intraclass correlation of a half.
  const std::vector<double> levels = Autoregression(kRows / 20, 0, random);
  std::vector<double> values;
  Vector groups(kRows);
  for (double& group : groups) {
    group = static_cast<double>(values.size() % levels.size());
    values.push_back(levels[static_cast<size_t>(group)] + random.Normal());
  }
  EXPECT_NEAR(effective(values, groups), kRows / 10.5, 0.1 * kRows / 10.5);
}

TEST(Reservoir, IsBoundedAndKeepsTheShareOfAHeavyRow) {
  Reservoir reservoir(500);
  std::vector<int> rows(500);
  for (int row = 0; row <= 50'000; ++row) {
    if (const auto place = reservoir.Offer(row == 20'000 ? 50'000 : 1)) rows.at(*place) = row;
  }
  const Vector counts = reservoir.Counts();
  const auto heavy = std::ranges::find(rows, 20'000);
  ASSERT_NE(heavy, rows.end());
  EXPECT_NEAR(counts[heavy - rows.begin()] / counts.sum(), 0.5, 0.04);
  EXPECT_NEAR(std::ranges::count_if(rows, [](int row) { return row > 25'000; }), 250, 40);
}

TEST(DriftOfGroups, IsJudgedByEachColumnsOwnDependence) {
  const Watcher watcher(Visits(40, 15, 0), {.group = "patient"});
  EXPECT_LE(watcher.Alarms(100, [](uint64_t seed) { return Visits(6, 80, seed); }), 3);
  EXPECT_LE(watcher.Alarms(100, [](uint64_t seed) { return Visits(100, 2, seed); }), 3);
  EXPECT_THAT(watcher.Drifted(Shifted(Visits(6, 40, 1), 1, 0.6)), ElementsAre("dose"));
  EXPECT_THAT(watcher.Drifted(Shifted(Visits(12, 20, 1), 0, 2.5)), ElementsAre("height"));
  // The same patients have no reason to differ.
  EXPECT_THAT(watcher.Drifted(Shifted(Visits(40, 15, 0), 0, 0.4)), ElementsAre("height"));
}

TEST(DriftOfASeries, AllowsForWhatLingersAlongTimeOrInTheFile) {
  for (const bool timed : {true, false}) {
    const auto readings = [&](size_t rows, uint64_t seed) {
      if (!timed) return Readings(rows, seed);
      std::vector<Index> order = Iota(rows);
      Random(seed).Shuffle(order);
      return Picked(WithTime(Readings(rows, seed), seed > 0 ? 800 : 0), order);
    };
    const Watcher watcher(readings(800, 0), {.time = timed ? "t" : ""});
    for (const size_t rows : {20U, 200U})
      EXPECT_LE(watcher.Alarms(100, [&](uint64_t seed) { return readings(rows, seed); }), 3);
    EXPECT_GE(watcher.Alarms(20, [&](uint64_t s) { return Shifted(readings(120, s), 0, 4); }), 18);
    EXPECT_THAT(watcher.Drifted(Shifted(readings(120, 1), 1, 0.8)), ElementsAre("noise"));
    EXPECT_THAT(watcher.Drifted(Shifted(readings(40, 1), 0, NAN)), ElementsAre("load"));
  }
}

TEST(DriftOfASeries, AllowsForNewRowsThatLingerThoughTheTrainingRowsWereShuffled) {
  std::vector<Index> rows = Iota(30'000);
  Random(0).Shuffle(rows);
  rows.resize(500);
  const Watcher watcher(Picked(Readings(30'000, 0), rows));
  int alarms = 0;
  for (uint64_t seed = 1; seed <= 50; ++seed)
    alarms += std::ranges::count(watcher.Drifted(Readings(400, seed)), "load") > 0 ? 1 : 0;
  EXPECT_LE(alarms, 2);
}

TEST(DriftOfAPanel, AllowsForWhatAllItsSeriesShare) {
  const auto panel = [](size_t days, uint64_t seed) {
    Random random(seed);
    const std::vector<double> weather = Autoregression(days, 0.8, random);
    Cells columns = {{"weather"}, {"price"}, {"shop"}, {"t"}, {"y"}};
    for (int shop = 0; shop < 8; ++shop) {
      for (size_t day = 0; const double price : Autoregression(days, 0.8, random)) {
        columns[0].numbers.push_back(weather[day]);
        columns[1].numbers.push_back(shop + price);
        columns[2].text.push_back("shop" + std::to_string(shop));
        columns[3].numbers.push_back(static_cast<double>(day) + (seed > 0 ? 100 : 0));
        columns[4].numbers.push_back(weather[day++] - price + random.Normal() > 0 ? 1 : 0);
      }
    }
    return columns;
  };
  const Watcher watcher(panel(100, 0), {.time = "t", .group = "shop"});
  EXPECT_LE(watcher.Alarms(100, [&](uint64_t seed) { return panel(30, seed); }), 3);
  EXPECT_THAT(watcher.Drifted(Shifted(panel(30, 1), 1, 2)), ElementsAre("price"));
}

// The rate is over training tables too: one that is unusual gives many alarms.
TEST(DriftOfIndependentRows, RaisesAboutOneFalseAlarmInAHundred) {
  int alarms = 0;
  for (uint64_t table = 1; table <= 20; ++table) {
    const Watcher watcher(Related(300, 0.8, 1000 * table));
    for (const size_t rows : {8U, 40U, 400U}) {
      alarms += watcher.Alarms(
          10, [&](uint64_t seed) { return Related(rows, 0.8, (1000 * table) + rows + seed); });
    }
  }
  EXPECT_LE(alarms, 12);  // of 600
}

TEST(DriftOfColumnsTogether, NamesThePair) {
  const Watcher watcher(Related(600, 0.8, 2));
  for (const double rho : {-0.8, 0.3})
    EXPECT_THAT(watcher.Drifted(Related(300, rho, 1)), UnorderedElementsAre("a", "b"));

  Cells badly_joined = Related(400, 0.8, 1);
  Random(1).Shuffle(badly_joined[4].text);
  EXPECT_THAT(watcher.Drifted(badly_joined), testing::IsSupersetOf({"kind", "skewed"}));
}

TEST(DriftOfSortedRows, IsNotTakenForSerialDependence) {
  const auto sorted = [](const Cells& columns) {
    return Picked(columns, OrderOf(columns[0].numbers));
  };
  const Watcher watcher(sorted(Related(500, 0, 2)));
  EXPECT_THAT(watcher.Drifted(sorted(Related(400, 0, 1))), IsEmpty());
  EXPECT_THAT(watcher.Drifted(sorted(Shifted(Related(400, 0, 1), 0, 0.5))), ElementsAre("a"));
}

TEST(DriftOfALongStream, IsSeenThoughItStartsLate) {
  const Watcher watcher(Related(500, 0.8, 2));
  Cells rows = Related(12'000, 0.8, 1);
  EXPECT_THAT(watcher.Drifted(rows), IsEmpty());
  for (size_t row = 8000; row < 12'000; ++row) rows[1].numbers[row] *= -1;
  EXPECT_THAT(watcher.Drifted(rows), UnorderedElementsAre("a", "b"));
  for (size_t row = 8000; row < 12'000; ++row) rows[0].numbers[row] += 3;
  EXPECT_THAT(watcher.Drifted(rows), ElementsAre("a"));
}

TEST(DriftOfRepeatedRows, IsNotSeenInTheTrainingTableOrInFreshRows) {
  const auto oversampled = [](uint64_t seed) {
    const Cells columns = Related(400, 0.8, seed);
    std::vector<Index> rows;
    for (Index row = 0; const double y : columns.back().numbers)
      rows.insert(rows.end(), y == 1 ? 10 : 1, row++);
    Random(seed).Shuffle(rows);
    return Picked(columns, rows);
  };
  const Watcher watcher(oversampled(2));
  EXPECT_THAT(watcher.Drifted(oversampled(2)), IsEmpty());
  EXPECT_LE(watcher.Alarms(20, [&](uint64_t seed) { return oversampled(2 + seed); }), 1);
  EXPECT_THAT(watcher.Drifted(Related(400, 0.8, 1)), IsEmpty());
  EXPECT_THAT(watcher.Drifted(Shifted(oversampled(1), 2, 3)), ElementsAre("skewed"));
}

TEST(DriftOfRepeatedRows, IsSeenInOneRowThatKeepsComing) {
  const Watcher watcher(Related(500, 0.8, 2));
  std::vector<Index> rows = Iota(600);
  for (Index& row : rows) row %= 40;
  Random(0).Shuffle(rows);
  EXPECT_THAT(watcher.Drifted(Picked(Related(40, 0.8, 1), rows)), IsEmpty());
  EXPECT_FALSE(watcher.Drifted(Picked(Related(1, 0.8, 1), std::vector<Index>(200))).empty());
}

TEST(DriftOfRepeatedRows, IsNotSeenInALargeTrainingTableWithOneCommonRow) {
  std::vector<Index> rows = Iota(6000);
  rows.resize(10'000, 7);
  Random(0).Shuffle(rows);
  const Cells table = Picked(Related(6000, 0.8, 2), rows);
  EXPECT_THAT(Watcher(table).Drifted(table), IsEmpty());
}

TEST(DriftOfFewDistinctRows, IsNotHiddenByTheirMerging) {
  const auto rounded = [](uint64_t seed) {
    Cells columns = Related(800, 0, seed);
    columns.erase(columns.begin() + 2, columns.end() - 1);
    for (Column& column : columns) {
      for (double& cell : column.numbers) cell = std::round(5 * cell);
    }
    return columns;
  };
  const Watcher watcher(rounded(0));
  EXPECT_LE(watcher.Alarms(20, rounded), 1);
  EXPECT_THAT(watcher.Drifted(Shifted(rounded(1), 0, 2)), ElementsAre("a"));
}

Record& WitnessesOf(Record& record) {
  return record.children.at("inputs").front().children.at("witnesses").front();
}

TEST(DriftOfAStoredModel, NeedsNoSampleOfCellsButChecksOne) {
  Watcher watcher(Visits(40, 10, 0), {.group = "patient"});
  for (const char* name : {"counts", "times", "groups"}) {
    Record damaged = watcher.record();
    WitnessesOf(damaged).children.at("profiled_rows").front().doubles.at(name).pop_back();
    EXPECT_EQ(LoadModel(damaged).status().code(), absl::StatusCode::kDataLoss) << name;
  }
  Record older = watcher.record();
  WitnessesOf(older).children.erase("profiled_rows");
  watcher.Load(older);
  EXPECT_LE(watcher.Alarms(30, [](uint64_t seed) { return Visits(6, 80, seed); }), 1);
  EXPECT_THAT(watcher.Drifted(Shifted(Visits(40, 10, 1), 1, 3)), ElementsAre("dose"));
}

}  // namespace
}  // namespace gpserve
