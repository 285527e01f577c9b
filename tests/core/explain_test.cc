#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "core/math/special.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;
using testing::HasSubstr;

using Answers = std::function<std::vector<double>(const Table&)>;

// Shapley's definition: the mean over every order of the columns, and over the training rows.
std::vector<double> BruteForce(const std::vector<Column>& training, const std::vector<Column>& row,
                               const Answers& answers) {
  const auto mean_of = [&](const std::vector<Column>& rows) {
    const std::vector<double> all = answers(TableOf(rows));
    return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  };
  std::vector<size_t> order(training.size() - 1);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> effects(order.size());
  const double orders = std::tgamma(static_cast<double>(order.size() + 1));
  for (bool more = true; more; more = std::ranges::next_permutation(order).found) {
    std::vector<Column> rows = training;
    for (const size_t j : order) {
      const double before = mean_of(rows);
      std::ranges::fill(rows[j].numbers, row[j].numbers.front());
      effects[j] += (mean_of(rows) - before) / orders;
    }
  }
  return effects;
}

void ExpectBruteForce(const Model& model, const std::vector<Column>& training,
                      const ExplainQuery& query, const Answers& answers) {
  const std::vector<Column> row = Generate(1, training.size() - 1, synthetic::Wave, 9);
  const Explanation explained = Must(model.Explain(TableOf(row), query));
  EXPECT_NEAR(explained.answer[0], answers(TableOf(row))[0], 1e-5);
  const std::vector<double> expected = BruteForce(training, row, answers);
  EXPECT_GT(std::abs(expected[0]) + std::abs(expected[1]), 1e-3);
  for (size_t j = 0; j < expected.size(); ++j)
    EXPECT_NEAR(explained.effects.at(training[j].name)[0], expected[j], 1e-4);
}

TEST(Explain, GivesTheShapleyValuesOfAProbability) {
  const std::vector<Column> training = Generate(30, 4, synthetic::ThreeClasses);
  const auto model = FitY(training, {.task = Task::kClassify, .kernel = Kernel::kSe}).model;
  ExpectBruteForce(*model, training, {.label = "2"}, [&](const Table& rows) {
    return Must(model->PredictProba(rows, {})).classes[2].probability;
  });
}

TEST(Explain, GivesTheShapleyValuesOfAMeanASpreadAndAQuantile) {
  const auto law = [](Row x, Random& random) {
    return (3 * x[0] * (1 + x[1])) + (0.3 * random.Normal());
  };
  const std::vector<Column> training = Generate(32, 3, law);
  const auto model = FitY(training, {.kernel = Kernel::kSe}).model;
  const auto ask = [&](const Table& rows) {
    return Must(model->ConditionalDensity(rows, {.moments = true, .quantiles = {0.9}}));
  };
  ExpectBruteForce(*model, training, {}, [&](const Table& rows) { return ask(rows).mean; });
  ExpectBruteForce(*model, training, {.spread = true},
                   [&](const Table& rows) { return ask(rows).sd; });
  ExpectBruteForce(*model, training, {.quantile = 0.9},
                   [&](const Table& rows) { return ask(rows).quantiles[0].value; });
}

TEST(Explain, AddsUpAmongManyColumnsAndWithBlanks) {
  const auto law = [](Row x, Random& random) {
    return (2 * x[0]) - x[1] + (0.1 * random.Normal());
  };
  const auto model = FitY(Generate(700, 12, law), {.task = Task::kRegress}).model;
  std::vector<Column> rows = Generate(6, 12, law, 2);
  rows[1].numbers.back() = NAN;
  const Explanation explained = Must(model->Explain(TableOf(rows), {}));
  for (size_t i = 0; i < 6; ++i) {
    double sum = explained.base[i];
    for (const auto& [column, effects] : explained.effects) sum += effects[i];
    EXPECT_NEAR(sum, explained.answer[i], 1e-9);
    EXPECT_NEAR(explained.effects.at("x1")[i], 2 * rows[0].numbers[i], 0.2);
  }
}

TEST(Explain, FindsTheFewColumnsThatMatterAmongHundreds) {
  const auto law = [](Row x, Random& random) {
    return (2 * x[70]) - x[130] + (0.1 * random.Normal());
  };
  const auto model = FitY(Generate(600, 400, law)).model;
  std::vector<Column> row = Generate(1, 400, law, 2);
  row[70].numbers = row[130].numbers = {0.8};
  const Explanation explained = Must(model->Explain(TableOf(row), {}));
  EXPECT_NEAR(explained.effects.at("x71")[0], 1.6, 0.2);
  EXPECT_NEAR(explained.effects.at("x131")[0], -0.8, 0.2);
  double sum = explained.base[0];
  for (const auto& [name, effects] : explained.effects) {
    sum += effects[0];
    EXPECT_TRUE(name == "x71" || name == "x131" || std::abs(effects[0]) < 0.03) << name;
  }
  EXPECT_NEAR(sum, explained.answer[0], 1e-6);
}

TEST(Explain, HasTheMeanAnswerAsItsBaseWhenTheTargetIsSkewed) {
  const auto law = [](Row x, Random& random) {
    return std::exp((2 * (x[0] + x[1] + x[2])) + (0.2 * random.Normal()));
  };
  for (const uint64_t seed : {1, 2, 3}) {
    const std::vector<Column> training = Generate(500, 4, law, seed);
    const auto model = FitY(training).model;
    const std::vector<double> means =
        Must(model->ConditionalDensity(TableOf(training), {.moments = true})).mean;
    const double mean = std::accumulate(means.begin(), means.end(), 0.0) / 500;
    EXPECT_NEAR(Must(model->Explain(TableOf(Generate(1, 4, law)), {})).base[0] / mean, 1, 0.01);
    const auto of_idle_column = Must(model->DependenceOn({.name = "x4", .numbers = {0}}));
    EXPECT_NEAR(of_idle_column[0].answer[0] / mean, 1, 0.03);
  }
}

TEST(Explain, PutsASpreadDownToTheColumnThatSetsIt) {
  const auto law = [](Row x, Random& random) {
    return (3 * x[0]) + (std::exp(x[1]) * random.Normal());
  };
  const auto model = FitY(Generate(900, 2, law)).model;
  const Explanation explained =
      Must(model->Explain(TableOf({{"x1", {0.8}}, {"x2", {0.8}}}), {.spread = true}));
  EXPECT_NEAR(explained.effects.at("x2")[0], std::exp(0.8) - std::sinh(1), 0.35);
  EXPECT_NEAR(explained.effects.at("x1")[0], 0, 0.2);
}

TEST(Explain, DoesNotBlameABlankInAColumnThatDoesNotMatter) {
  const auto law = [](Row x, Random& random) { return (3 * x[0]) + (0.2 * random.Normal()); };
  const auto model = FitY(Generate(300, 2, law)).model;
  const Explanation explained =
      Must(model->Explain(TableOf({{"x1", {NAN}}, {"x2", {NAN}}}), {.spread = true}));
  EXPECT_NEAR(explained.effects.at("x1")[0], std::sqrt(3) - 0.2, 0.3);
  EXPECT_NEAR(explained.effects.at("x2")[0], 0, 0.1);
}

TEST(Explain, SaysWhatIsWrong) {
  const Table row = TableOf({{"x1", {0}}, {"x2", {0}}});
  const auto error = [&](const Fitted& fitted, const ExplainQuery& query) {
    return fitted.model->Explain(row, query).status().ToString();
  };
  const Fitted classifier = FitY(Generate(40, 2, synthetic::TwoClasses));
  EXPECT_THAT(error(classifier, {.spread = true}), HasSubstr("not for a classifier"));
  EXPECT_THAT(error(classifier, {.label = "7"}), HasSubstr("no class"));
  const Fitted density = FitY(Generate(40, 2, synthetic::Wave));
  EXPECT_THAT(error(density, {.label = "1"}), HasSubstr("only for a classifier"));
  EXPECT_THAT(error(density, {.quantile = 1}), HasSubstr("strictly between"));
}

TEST(Relevance, FollowsTheLossThatEachColumnSaves) {
  const auto law = [](Row x, Random& random) {
    return random.Uniform() < NormalCdf((2 * x[0]) + x[1]) ? 1.0 : 0.0;
  };
  const FitSummary summary = FitY(Generate(3000, 6, law)).summary;
  // The columns' mutual information with the label, each given the other, is 0.228 and 0.057 nats.
  EXPECT_NEAR(summary.columns[0].relevance, 0.8, 0.08);
  EXPECT_NEAR(summary.columns[1].relevance, 0.2, 0.08);
  for (size_t j = 2; j < 6; ++j) EXPECT_LT(summary.columns[j].relevance, 0.015);
  EXPECT_THAT(summary.warnings, testing::IsEmpty());
}

TEST(Relevance, NamesAColumnThatGivesTheTargetAway) {
  for (const auto law : {synthetic::TwoClasses, synthetic::Wave}) {
    std::vector<Column> columns = Generate(500, 4, law);
    for (size_t i = 0; i < 500; ++i)
      columns[3].numbers[i] = columns.back().numbers[i] + (0.01 * columns[3].numbers[i]);
    const FitSummary summary = FitY(columns).summary;
    EXPECT_GT(summary.columns[3].relevance, 0.9);
    EXPECT_THAT(summary.warnings,
                testing::Contains(HasSubstr("\"x4\" all but gives the target away")));
  }
}

}  // namespace
}  // namespace gpserve
