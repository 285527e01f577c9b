// Samples that are joint over rows, and their totals.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "core/math/special.h"
#include "core/time/series.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using synthetic::TableOf;

TotalAnswer TotalsOf(const Model& model, const std::vector<Table>& parts, const TotalQuery& query) {
  Totals totals(model, query);
  for (const Table& part : parts) EXPECT_TRUE(totals.Add(part).ok());
  return Must(totals.Result());
}

// Each week and each shop has an effect, with these standard deviations, beside noise of 1.
std::vector<Column> Panel(int first_week, int weeks, int first_shop, int shops, double of_week,
                          double of_shop) {
  std::vector<Column> columns = {{"week"}, {"shop"}, {"y"}};
  for (int week = first_week; week < first_week + weeks; ++week) {
    for (int shop = first_shop; shop < first_shop + shops; ++shop) {
      columns[0].numbers.push_back(week);
      columns[1].numbers.push_back(shop);
      columns[2].numbers.push_back((of_week * Random(1, week).Normal()) +
                                   (of_shop * Random(2, shop).Normal()) +
                                   Random(3 + week, shop).Normal());
    }
  }
  return columns;
}

// The share of the totals that lie within their 90% intervals.
double CoverageBy(size_t column, const Model& model, const std::vector<Column>& columns) {
  const TotalAnswer answer = TotalsOf(model, {TableOf(columns)}, {.by = columns[column].name});
  std::map<double, double> actual;
  for (size_t row = 0; const double value : columns[column].numbers)
    actual[value] += columns[2].numbers[row++];
  double covered = 0;
  for (size_t k = 0; const auto& [value, total] : actual) {
    covered +=
        answer.totals.quantiles[0].value[k] <= total && total <= answer.totals.quantiles[2].value[k]
            ? 1
            : 0;
    ++k;
  }
  return covered / static_cast<double>(actual.size());
}

TEST(Totals, HoldTheShockOfAWeekWhateverTheBatches) {
  const Fitted fitted =
      synthetic::FitY(Panel(1, 100, 0, 10, 0.8, 0.8), {.time = "week", .group = "shop"});
  const Table later = TableOf(Panel(101, 2, 0, 10, 0.8, 0.8));
  const TotalAnswer weeks = TotalsOf(*fitted.model, {later}, {.by = "week", .samples = 3});
  EXPECT_THAT(weeks.value, testing::ElementsAre("101", "102"));
  // Were the rows independent, it would be 4.
  EXPECT_NEAR(weeks.totals.sd[0], std::sqrt(Square(10 * 0.8) + 10), 1.7);

  std::vector<Table> one_by_one;
  for (size_t row = 0; row < later.rows(); ++row) one_by_one.push_back(later.WithRows({row}));
  EXPECT_EQ(TotalsOf(*fitted.model, one_by_one, {.by = "week", .samples = 3}).totals.samples,
            weeks.totals.samples);
  EXPECT_NE(
      TotalsOf(*fitted.model, {later}, {.by = "week", .samples = 3, .seed = 1}).totals.samples,
      weeks.totals.samples);
}

// The second target is the first plus noise, and the third has weekly shocks of its own.
TEST(Totals, ShareOnlyWhatTheGivenTargetsLeaveUnexplained) {
  const auto panel = [](int first_week, int weeks) {
    std::vector<Column> columns = Panel(first_week, weeks, 0, 12, 0.8, 0);
    columns.insert(columns.end(), {{"echo"}, {"other"}});
    Random random(first_week);
    for (size_t row = 0; const double y : columns[2].numbers) {
      const auto week = static_cast<uint64_t>(columns[0].numbers[row++]);
      columns[3].numbers.push_back(y + (0.5 * random.Normal()));
      columns[4].numbers.push_back(Random(0, week).Normal() + random.Normal());
    }
    return TableOf(columns);
  };
  const Fitted fitted = Must(FitJoint(panel(1, 60), {"y", "echo", "other"}, {.time = "week"}));
  const auto sd = [&](const std::vector<std::string>& given, size_t place) {
    return TotalsOf(*fitted.model, {panel(61, 1)}, {.given = given})
        .totals.targets[place]
        .density.sd[0];
  };
  EXPECT_NEAR(sd({"y"}, 0), 0.5 * std::sqrt(12), 0.9);
  EXPECT_NEAR(sd({"echo"}, 1) / sd({}, 2), 1, 0.1);
}

TEST(Totals, CoverThoseOfNewGroups) {
  const Fitted fitted =
      synthetic::FitY(Panel(1, 8, 0, 100, 0, 0.8), {.ignore = {"week"}, .group = "shop"});
  EXPECT_NEAR(CoverageBy(1, *fitted.model, Panel(1, 8, 100, 300, 0, 0.8)), 0.9, 0.05);
}

// The additive model knows what a group shares, but takes the ripple for noise.
TEST(Totals, CoverThoseOfNewGroupsWhereAGpAnswers) {
  const auto shops = [](int first, int count, int rows_of_each) {
    std::vector<Column> columns = {{"a"}, {"shop"}, {"y"}, {"b"}, {"c"}, {"region"}};
    Random random(static_cast<uint64_t>(first) + 1);
    for (int row = 0; row < count * rows_of_each; ++row) {
      const int shop = first + (row / rows_of_each);
      Random own(2, shop);
      const double a = random.Normal();
      const double b = random.Normal();
      const double c = random.Normal();
      const double y =
          (std::sin(2 * (a + b)) * std::cos(c)) + (0.2 * own.Normal()) + (0.2 * random.Normal());
      for (size_t k = 0; const double cell : {a, static_cast<double>(shop), y, b, c, own.Normal()})
        columns[k++].numbers.push_back(cell);
    }
    return columns;
  };
  const Fitted fitted = synthetic::FitY(shops(0, 80, 12), {.group = "shop"});
  EXPECT_NEAR(CoverageBy(1, *fitted.model, shops(100, 200, 30)), 0.9, 0.1);
}

// The textbook variance of a total of m new rows, whose mean was learned from n, is m (1 + m / n).
TEST(Totals, ShareTheModelsOwnUncertainty) {
  const auto noise = [](synthetic::Row /*x*/, Random& random) { return random.Normal(); };
  const Fitted fitted =
      synthetic::FitY(synthetic::Generate(100, 0, noise), {.task = Task::kRegress});
  const double sd = Must(fitted.model->ConditionalDensity(Table(), {})).sd[0];
  const TotalAnswer all = TotalsOf(*fitted.model, {Must(Table::Create({}, 300))}, {});
  EXPECT_NEAR(all.totals.sd[0] / sd, std::sqrt(300 * (1 + 3.0)), 2);
}

TEST(Totals, AreRefusedWithoutJointSamples) {
  Record record = synthetic::FitY(synthetic::Generate(30, 1, synthetic::Wave)).model->Save();
  record.children["inputs"].front().children.erase("information");
  const auto earlier = Must(LoadModel(record));
  EXPECT_THAT(Totals(*earlier, {}).Add(TableOf({{"x1", {0}}})).ToString(),
              testing::HasSubstr("fit it again"));
}

// A random walk whose last level has variance v has the covariance v + drift min(s, t).
TEST(SeriesLoadings, GiveTheCovarianceOfARandomWalk) {
  constexpr Index kStates = Dynamics::kHarmonics;
  Series walk{.dynamics = {.start = Vector::Zero(kStates), .drift = Vector::Zero(kStates)},
              .last = {Matrix::Zero(kStates, 1), Matrix::Zero(kStates, kStates)},
              .knots = {0},
              .usual = Eigen::RowVectorXd::Zero(1)};
  walk.dynamics.drift[Dynamics::kLevel] = 0.3;
  walk.last.covariance(Dynamics::kLevel, Dynamics::kLevel) = 2;
  const auto covariance = [&](double s, double t) {
    std::vector<Loading> first;
    std::vector<Loading> second;
    walk.AddLoadings({.time = s}, 0, first);
    walk.AddLoadings({.time = t}, 0, second);
    double sum = 0;
    for (const Loading& a : first) {
      for (const Loading& b : second) sum += a.factor == b.factor ? a.weight * b.weight : 0;
    }
    return sum;
  };
  EXPECT_NEAR(covariance(1, 1), 2.3, 1e-9);
  EXPECT_NEAR(covariance(3, 7), 2.9, 1e-9);
  EXPECT_NEAR(covariance(100, 300), 32, 32 / 8.0);
}

}  // namespace
}  // namespace gpserve
