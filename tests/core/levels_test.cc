// Categories with few or many levels.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Faults;
using messy::kUnchecked;
using messy::Logistic;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::NormalLoss;
using synthetic::Row;
using testing::IsEmpty;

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
    EXPECT_THAT(Faults(FitY(WithLevels(12 * levels + 200, {levels}, PlusNoise)),
                       WithLevels(1500, {levels}, PlusNoise, 2), {.loss = NormalLoss(0.25) + 0.17}),
                IsEmpty());
  }
}

TEST(Levels, SeveralCrossedColumnsAreLearnedTogether) {
  EXPECT_THAT(
      Faults(FitY(WithLevels(1500, {60, 90, 120}, PlusNoise)),
             WithLevels(1500, {60, 90, 120}, PlusNoise, 2), {.loss = NormalLoss(0.25) + 0.25}),
      IsEmpty());
}

TEST(Levels, AClassifierOfLevelsAloneIsNotInverted) {
  for (const size_t levels : {25, 70, 300}) {
    SCOPED_TRACE(levels);
    const auto coin = [](double value, Random& random) {
      return Bernoulli(Logistic(2 * value), random).value;
    };
    EXPECT_THAT(Faults(FitY(WithLevels(20 * levels, {levels}, coin), {.ignore = {"x1"}}),
                       WithLevels(3000, {levels}, coin, 2), {.loss = 0.62}),
                IsEmpty());
  }
}

TEST(Levels, AnUnseenOneGetsTheSpreadBetweenThem) {
  Columns fresh = WithLevels(1500, {5000}, PlusNoise, 2);
  std::ranges::fill(fresh[2].text, "new");
  EXPECT_THAT(Faults(FitY(WithLevels(1500, {150}, PlusNoise)), fresh,
                     {.loss = NormalLoss(std::hypot(1, 0.25)) + 0.08, .optimism = kUnchecked}),
              IsEmpty());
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
  EXPECT_THAT(Faults(FitY(sloped(1)), sloped(2), {.loss = NormalLoss(0.25) + 0.15}), IsEmpty());
}

}  // namespace
}  // namespace gpserve
