// Weights of rows, and counts that stand for repeated rows.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "tests/core/learned.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Draw;
using messy::Logistic;
using messy::WithRows;
using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;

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
  Columns columns = Generate(3000, 2, [](Row x, Random& random) {
    return Bernoulli(Logistic((2 * x[0]) - 4.5), random).value;
  });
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

// A frequency table, in which the low doses are much the commonest. Its rows, counted once each,
// have quite other doses and outcomes than its observations.
Columns Frequencies(uint64_t seed, bool numeric = false) {
  std::map<std::pair<double, double>, double> counts;
  Random random(seed);
  for (int i = 0; i < 1500; ++i) {
    const double dose = std::min(std::floor(-1.5 * std::log(random.Uniform())), 7.0);
    const Draw y =
        numeric ? messy::Poisson(1 + dose, random) : Bernoulli(Logistic(dose - 3), random);
    ++counts[{dose, y.value}];
  }
  Columns columns = {{"dose"}, {"y"}, {"n"}};
  for (const auto& [row, count] : counts) {
    for (size_t j = 0; const double value : {row.first, row.second, count})
      columns[j++].numbers.push_back(value);
  }
  return columns;
}

Columns SpelledOut(Columns columns) {
  std::vector<size_t> rows;
  for (size_t row = 0; const double count : columns.back().numbers)
    rows.insert(rows.end(), static_cast<size_t>(count), row++);
  columns.pop_back();
  return WithRows(std::move(columns), rows);
}

TEST(CountColumn, EvaluateScoresTheObservations) {
  for (const bool numeric : {false, true}) {
    SCOPED_TRACE(numeric);
    const Fitted fitted = FitY(Frequencies(1, numeric), {.count = "n"});
    const Evaluation counted = Evaluate(*fitted.model, Frequencies(2, numeric));
    const Evaluation spelled = Evaluate(*fitted.model, SpelledOut(Frequencies(2, numeric)));
    EXPECT_NEAR(counted.scores.log_loss, spelled.scores.log_loss, 1e-9);
    EXPECT_NEAR(counted.baseline.log_loss, spelled.baseline.log_loss, 1e-9);
    for (const auto score : {&Scores::brier, &Scores::accuracy, &Scores::auc, &Scores::crps,
                             &Scores::rmse, &Scores::mae, &Scores::bias})
      EXPECT_NEAR((counted.scores.*score).value_or(-1), (spelled.scores.*score).value_or(-1), 1e-6);
  }
}

TEST(CountColumn, AComparisonHasTheLossesAndTheIntervalOfTheObservations) {
  const Fitted first = FitY(Frequencies(1), {.count = "n"});
  const Fitted second = FitY(Frequencies(3), {.count = "n"});
  const auto compare = [&](Columns rows) {
    Comparison comparison(*first.model, *second.model);
    EXPECT_TRUE(comparison.Add(TableOf(std::move(rows))).ok());
    return Must(comparison.Result());
  };
  const Difference counted = compare(Frequencies(2));
  const Difference spelled = compare(SpelledOut(Frequencies(2)));
  for (const auto part :
       {&Difference::first_loss, &Difference::second_loss, &Difference::low, &Difference::high})
    EXPECT_NEAR(counted.*part, spelled.*part, 1e-9);
}

TEST(CountColumn, DriftIsThatOfTheObservations) {
  const Fitted fitted = FitY(Frequencies(1), {.count = "n"});
  const auto drift = [&](Columns rows) {
    const auto monitor = Must(fitted.model->WatchDrift(fitted.summary.columns));
    EXPECT_TRUE(monitor->Add(TableOf(std::move(rows))).ok());
    return Must(monitor->Result());
  };
  for (const bool moved : {false, true}) {
    Columns rows = Frequencies(2);
    if (moved) std::ranges::reverse(rows.back().numbers);
    const DriftReport counted = drift(rows);
    const DriftReport spelled = drift(SpelledOut(rows));
    EXPECT_EQ(counted.drifted, moved);
    EXPECT_EQ(spelled.drifted, moved);
    EXPECT_NEAR(counted.columns.at(0).distance, spelled.columns.at(0).distance, 1e-9);
    EXPECT_NEAR(counted.predictions.distance, spelled.predictions.distance, 1e-9);
  }
}

TEST(CountColumn, LargeCountsInGroupsTakeFewRowsAndMakeNoSpikes) {
  for (const double each : {1e3, 1e4, 1e6}) {
    Columns columns = {{"dose"}, {"site"}, {"y"}, {"n"}};
    double entropy = 0;
    for (int cell = 0; cell < 15; ++cell) {
      const double dose = cell % 3;
      const double site = (cell - dose) / 3;
      const double mean = std::exp((0.3 * dose) + (std::sin(2 * site) / 2));
      for (int y = 0; y < 14; ++y) {
        const double chance = std::pow(mean, y) * std::exp(-mean) / std::tgamma(y + 1);
        const double count = std::round(each * chance);
        if (count == 0) continue;
        entropy -= count * std::log(chance) / each / 15;
        for (size_t j = 0; const double value : {dose, site, 1.0 * y, count})
          columns[j++].numbers.push_back(value);
      }
    }
    for (const double site : std::exchange(columns[1].numbers, {}))
      columns[1].text.emplace_back(1, static_cast<char>('a' + site));
    // A spike at each row's residual would score better than the truth.
    EXPECT_NEAR(FitY(columns, {.count = "n"}).summary.held_out_loss, entropy, 0.01) << each;
    const Fitted fitted = FitY(columns, {.count = "n", .group = "site"});
    EXPECT_NEAR(Evaluate(*fitted.model, columns).scores.log_loss, entropy, 0.01) << each;
    EXPECT_THAT(fitted.summary.recipe, testing::Contains(testing::Pair(
                                           "structure", testing::ContainsRegex("to 2... rows"))));
  }
}

TEST(CountColumn, EqualRowsWithCountsAreNotCopies) {
  Columns columns = Generate(40, 2, synthetic::TwoClasses);
  columns.push_back({"n", std::vector(40, 2.0)});
  Columns twice = SpelledOut(columns);
  twice.push_back({"n", std::vector(80, 1.0)});
  EXPECT_EQ(FitY(twice, {.count = "n"}).summary.copied_rows, 0);
}

}  // namespace
}  // namespace gpserve
