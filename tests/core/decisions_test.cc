// The main reasons for an answer, and the cost of a classifier's mistakes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;

TEST(MainReasons, AreTheLargestEffects) {
  const auto law = [](synthetic::Row x, Random& random) {
    return x[0] - x[1] + x[2] + (0.1 * random.Normal());
  };
  const Fitted fitted = FitY(Generate(60, 3, law), {.task = Task::kRegress});
  const Table rows = TableOf(Generate(10, 3, law, 2));
  const Explanation all = Must(fitted.model->Explain(rows, {}));
  const Explanation top = Must(fitted.model->Explain(rows, {.top = 2}));
  ASSERT_EQ(top.reasons.size(), 2);
  for (size_t row = 0; row < rows.rows(); ++row) {
    std::vector<double> sizes;
    for (const auto& [column, effects] : all.effects) sizes.push_back(std::abs(effects[row]));
    std::ranges::sort(sizes, std::greater());
    for (size_t rank = 0; const MainReason& reason : top.reasons) {
      EXPECT_EQ(reason.effect[row], all.effects.at(reason.column[row])[row]);
      EXPECT_EQ(std::abs(reason.effect[row]), sizes[rank++]);
    }
  }
  EXPECT_EQ(Must(fitted.model->Explain(rows, {.top = 99})).reasons.size(), 3);
}

TEST(Costs, AgreeWithTryingEveryThreshold) {
  const Fitted fitted = FitY(Generate(100, 2, synthetic::TwoClasses));
  const std::vector<Column> columns = Generate(300, 2, synthetic::TwoClasses, 2);
  const std::vector<double> chances =
      Must(fitted.model->PredictProba(TableOf(columns), {})).classes[1].probability;
  const auto cost_at = [&](double threshold) {
    double total = 0;
    for (size_t row = 0; const double y : columns.back().numbers) {
      const bool alarm = chances[row++] >= threshold;
      total += (y == 1 && !alarm ? 5 : 0) + (y == 0 && alarm ? 2 : 0);
    }
    return total / 300;
  };
  const auto scores_with = [&](std::optional<double> threshold) {
    const auto evaluator = Must(fitted.model->Evaluate(
        {.threshold = threshold, .positive = "1", .miss_cost = 5, .alarm_cost = 2}));
    EXPECT_TRUE(evaluator->Add(TableOf(columns)).ok());
    return Must(evaluator->Result()).scores;
  };
  EXPECT_DOUBLE_EQ(scores_with({}).threshold.value(), 2.0 / 7);
  EXPECT_NEAR(scores_with({}).cost.value(), cost_at(2.0 / 7), 1e-12);
  const Scores strict = scores_with(0.9);
  EXPECT_NEAR(strict.cost.value(), cost_at(0.9), 1e-12);
  EXPECT_NEAR(strict.best_cost.value(), cost_at(std::ranges::min(chances, {}, cost_at)), 1e-12);
  EXPECT_NEAR(strict.best_cost.value(), cost_at(strict.best_threshold.value()), 1e-12);

  for (const double alarm : {0.0, -1.0, static_cast<double>(NAN)})
    EXPECT_THAT(fitted.model->Evaluate({.miss_cost = 5, .alarm_cost = alarm}).status().ToString(),
                testing::HasSubstr("positive numbers"));
}

}  // namespace
}  // namespace gpserve
