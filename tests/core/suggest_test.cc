#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "core/api/limits.h"
#include "core/math/special.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;
using testing::HasSubstr;

std::vector<double> Line(double low, double high, size_t points) {
  std::vector<double> x(points);
  for (size_t i = 0; i < points; ++i) {
    x[i] = std::lerp(low, high, static_cast<double>(i) / static_cast<double>(points - 1));
  }
  return x;
}

std::vector<Suggestion> Suggest(const Fitted& fitted, std::vector<double> x,
                                const SuggestQuery& query) {
  return Must(fitted.model->Suggest(TableOf({{"x1", std::move(x)}}), query)).suggestions;
}

DensityAnswer Latent(const Fitted& fitted, std::vector<double> x) {
  return Must(fitted.model->ConditionalDensity(TableOf({{"x1", std::move(x)}}),
                                               {.moments = true, .latent = true}));
}

// It peaks at 110 where x1 is 0.52, and is least, 90, at -0.52.
Fitted Wave(size_t rows = 60) {
  const auto law = [](synthetic::Row x, Random& random) {
    return 100 + (10 * synthetic::Wave(x, random));
  };
  return FitY(Generate(rows, 1, law), {.task = Task::kRegress, .kernel = Kernel::kSe});
}

TEST(Learn, GainsTheInformationOfTheBatchAsAWhole) {
  const Fitted fitted = Wave();
  const DensityAnswer at = Latent(fitted, {1.3});
  const double variance = Square(at.latent_sd[0]);
  const double noise = Square(at.sd[0]) - variance;
  double total = 0;
  for (double count = 1; const Suggestion& pick : Suggest(fitted, {1.3, 1.3, 1.3}, {.count = 3})) {
    total += pick.score;
    EXPECT_NEAR(total, std::log1p(count++ * variance / noise) / 2, 1e-6);
  }
}

TEST(Learn, SpreadsABatchEvenAmongVeryManyCandidates) {
  const Fitted fitted = Wave();
  for (const size_t candidates : {200U, 50'000U}) {
    const std::vector<double> x = Line(-3, 3, candidates);
    const std::vector<Suggestion> picks = Suggest(fitted, x, {.count = 4});
    for (size_t i = 0; i < picks.size(); ++i) {
      EXPECT_GT(std::abs(x[picks[i].row - 1]), 1);
      for (size_t j = 0; j < i; ++j) {
        EXPECT_GT(std::abs(x[picks[i].row - 1] - x[picks[j].row - 1]), 0.3);
        EXPECT_LE(picks[i].score, picks[j].score);
      }
    }
  }
}

TEST(Search, ScoresInTheTargetsUnits) {
  const Fitted fitted = Wave();
  const DensityAnswer at = Latent(fitted, {0.5});
  const double mean = at.latent_mean[0];
  const double sd = at.latent_sd[0];
  const auto score = [&](Goal goal, Rule rule) {
    return Suggest(fitted, {0.5}, {goal, rule})[0].score;
  };
  EXPECT_NEAR(score(Goal::kMaximize, Rule::kUcb), mean + (2 * sd), 1e-9);
  EXPECT_NEAR(score(Goal::kMinimize, Rule::kUcb), mean - (2 * sd), 1e-9);
  const double best =
      std::ranges::max(Latent(fitted, Generate(60, 1, synthetic::Wave)[0].numbers).latent_mean);
  const double z = (mean - best) / sd;
  EXPECT_NEAR(score(Goal::kMaximize, Rule::kEi),
              sd * ((z * NormalCdf(z)) + std::exp(NormalLogPdf(z))), 1e-4);
  EXPECT_LT(score(Goal::kMinimize, Rule::kEi), 1e-9);  // the peak has no hope of being lowest
  EXPECT_NEAR(score(Goal::kMinimize, Rule::kThompson), mean, 5 * sd);
}

TEST(Search, FindsThePeakAndTheTroughAndNeverRepeatsACandidate) {
  const Fitted fitted = Wave();
  for (const size_t candidates : {41U, 20'000U}) {
    const std::vector<double> x = Line(-1, 1, candidates);
    for (const Rule rule : {Rule::kEi, Rule::kUcb, Rule::kThompson}) {
      EXPECT_NEAR(x[Suggest(fitted, x, {Goal::kMinimize, rule})[0].row - 1], -0.52, 0.15);
      const std::vector<Suggestion> picks = Suggest(fitted, x, {Goal::kMaximize, rule, 41});
      EXPECT_NEAR(x[picks[0].row - 1], 0.52, 0.15);
      std::set<size_t> rows;
      for (const auto& [row, score] : picks) {
        rows.insert(row);
        EXPECT_TRUE(std::isfinite(score));
      }
      EXPECT_EQ(rows.size(), 41);
    }
  }
}

TEST(Search, SendsTheRestOfABatchElsewhere) {
  const std::vector<double> x{20, 20.001, -20, -20.001};
  for (const Rule rule : {Rule::kEi, Rule::kUcb}) {
    const std::vector<Suggestion> picks = Suggest(Wave(), x, {Goal::kMaximize, rule, 2});
    EXPECT_LT(x[picks[0].row - 1] * x[picks[1].row - 1], 0);
  }
}

TEST(Thompson, PicksARowAsOftenAsItIsBestInAJointDraw) {
  // The near twins share one chance; drawn apart they would have two.
  const Fitted fitted = Wave();
  double alone = 0;
  for (uint64_t seed = 1; seed <= 1000; ++seed) {
    const SuggestQuery query{.goal = Goal::kMaximize, .rule = Rule::kThompson, .seed = seed};
    alone += Suggest(fitted, {-20, 20, 20.0001}, query)[0].row == 1 ? 1 : 0;
  }
  EXPECT_NEAR(alone, 500, 60);
}

TEST(Thompson, WithoutASeedRepeatsForOneModelAndDrawsAfreshForTheNext) {
  std::set<size_t> rows;
  for (size_t size = 50; size < 58; ++size) {
    const Fitted fitted = Wave(size);
    const auto pick = [&] {
      return Suggest(fitted, Line(100, 1000, 50), {Goal::kMaximize, Rule::kThompson})[0].row;
    };
    EXPECT_EQ(pick(), pick());
    rows.insert(pick());
  }
  EXPECT_GT(rows.size(), 4);
}

TEST(Thompson, RepeatsARunOnlyIfThereIsNoise) {
  const auto repeats = [](double noise) {
    const std::vector<double> grid = Line(0, 1, 41);
    Random random(1);
    std::vector<Column> runs = {{"x1"}, {"y"}};
    for (size_t run = 0; run < 24; ++run) {
      const double x = grid[run < 9 ? 5 * run
                                    : Suggest(FitY(runs, {.task = Task::kRegress}), grid,
                                              {Goal::kMaximize, Rule::kThompson})[0]
                                              .row -
                                          1];
      runs[0].numbers.push_back(x);
      runs[1].numbers.push_back(std::sin(5 * x) + (noise * random.Normal()));
    }
    return 24 - std::set(runs[0].numbers.begin(), runs[0].numbers.end()).size();
  };
  EXPECT_EQ(repeats(0), 0);
  EXPECT_GT(repeats(0.4), 0);
}

TEST(Search, KeepsAwayFromPendingRuns) {
  const std::vector<double> x{20, 20.001, -20};
  EXPECT_EQ(Suggest(Wave(), x, {.goal = Goal::kMaximize, .pending = {{"x1", {20.002}}}})[0].row, 3);
  EXPECT_NE(Suggest(Wave(), x, {.goal = Goal::kMaximize, .pending = {{"x1", {-20.002}}}})[0].row,
            3);
}

TEST(Search, NeverRepeatsARunOfANoiselessFunction) {
  const auto truth = [](double x) { return (std::sin(14 * x) * (x + 0.2)) + (0.3 * x); };
  const std::vector<double> grid = Line(0, 1, 201);
  for (const Task task : {Task::kRegress, Task::kDensity}) {
    std::vector<Column> runs = {{"x1", {0, 0.05, 0.49, 0.535, 0.97}}, {"y"}};
    for (const double x : runs[0].numbers) runs[1].numbers.push_back(truth(x));
    for (int run = 0; run < 20; ++run) {
      const double x =
          grid[Suggest(FitY(runs, {.task = task}), grid, {Goal::kMaximize})[0].row - 1];
      EXPECT_THAT(runs[0].numbers, testing::Not(testing::Contains(testing::DoubleNear(x, 1e-9))));
      runs[0].numbers.push_back(x);
      runs[1].numbers.push_back(truth(x));
    }
    EXPECT_DOUBLE_EQ(std::ranges::max(runs[1].numbers), truth(1));
  }
}

TEST(Learn, NeverAsksAgainForALabelThatAFitWouldDropAsACopy) {
  const auto wavy = [](synthetic::Row x, Random& /*random*/) {
    return x[1] > 0.6 * std::sin(4 * x[0]) ? 1.0 : 0.0;
  };
  const Table pool = TableOf(Generate(60, 2, wavy));
  std::vector<size_t> asked = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  while (asked.size() < pool.rows()) {
    const size_t row =
        Must(FitY(pool.WithRows(asked).columns()).model->Suggest(pool, {})).suggestions[0].row - 1;
    ASSERT_THAT(asked, testing::Not(testing::Contains(row)));
    asked.push_back(row);
  }
}

TEST(Ranges, HoldTheSettingsAndTheBestIsFound) {
  Random random(1);
  std::vector<Column> runs = {{"dose"}, {"turns"}, {"salt"}, {"y"}};
  for (int run = 0; run < 60; ++run) {
    const double dose = 1 + (9 * random.Uniform());
    const auto turns = static_cast<double>(random.Below(9));
    runs[0].numbers.push_back(dose);
    runs[1].numbers.push_back(turns);
    runs[2].text.emplace_back(run % 2 == 0 ? "fine" : "none");
    runs[3].numbers.push_back((run % 2 == 0 ? 10 : 0) - Square(dose - 4) - Square(turns - 6) +
                              (0.01 * random.Normal()));
  }
  const SuggestQuery query{.goal = Goal::kMaximize,
                           .count = 3,
                           .ranges = {{.column = "dose", .low = 1, .high = 10, .log = true},
                                      {"turns", 0, 8, true},
                                      {.column = "salt", .categories = {"none", "fine"}}}};
  for (const Task task : {Task::kRegress, Task::kDensity}) {
    const SuggestAnswer answer = Must(FitY(runs, {.task = task}).model->Suggest(Table(), query));
    EXPECT_NEAR(answer.settings[0].numbers[0], 4, 0.5);
    EXPECT_EQ(answer.settings[1].numbers[0], 6);
    EXPECT_EQ(answer.settings[2].text[0], "fine");
    EXPECT_NEAR(answer.expectations[0].mean, 10, 0.5);
    EXPECT_THAT(answer.settings[0].numbers,
                testing::Each(testing::AllOf(testing::Ge(1), testing::Le(10))));
    EXPECT_EQ(std::set(answer.settings[0].numbers.begin(), answer.settings[0].numbers.end()).size(),
              3);
  }
}

class ClassifierSuggest : public testing::TestWithParam<Inference> {};

TEST_P(ClassifierSuggest, LearnsWhereItIsIgnorantAndNotWhereItKnowsOfAToss) {
  const auto toss_in_the_middle = [](synthetic::Row x, Random& random) {
    return random.Uniform() < NormalCdf(2 * std::sin(3 * x[0])) ? 1.0 : 0.0;
  };
  const Fitted fitted = FitY(Generate(150, 1, toss_in_the_middle),
                             {.task = Task::kClassify, .inference = GetParam()});
  const std::vector<Suggestion> picks = Suggest(fitted, {0, 30, 30}, {.count = 3});
  EXPECT_EQ(picks[2].row, 1);
  EXPECT_GT(picks[0].score, 1.2 * picks[1].score);
  EXPECT_LT(picks[0].score, std::log(2));
}

TEST_P(ClassifierSuggest, SeeksTheProbabilityOfTheNamedClass) {
  const Table candidates = TableOf(Generate(200, 2, synthetic::Wave, 2));
  for (const auto law : {synthetic::TwoClasses, synthetic::ThreeClasses}) {
    const Fitted fitted =
        FitY(Generate(100, 2, law), {.task = Task::kClassify, .inference = GetParam()});
    for (const ClassProbabilities& of : Must(fitted.model->PredictProba(candidates, {})).classes) {
      for (const Rule rule : {Rule::kEi, Rule::kUcb, Rule::kThompson}) {
        // Thompson's rule is meant to pick a long shot now and then, so its median pick is judged.
        const auto best = [&](Goal goal) {
          std::vector<Suggestion> picks(rule == Rule::kThompson ? 5 : 1);
          for (uint64_t seed = 1; Suggestion & pick : picks) {
            const SuggestQuery query{
                .goal = goal, .rule = rule, .count = 3, .label = of.label, .seed = seed++};
            pick = Must(fitted.model->Suggest(candidates, query)).suggestions[0];
          }
          std::ranges::sort(picks, {},
                            [&](const Suggestion& pick) { return of.probability[pick.row - 1]; });
          return picks[picks.size() / 2];
        };
        EXPECT_GT(of.probability[best(Goal::kMaximize).row - 1], 0.6);
        EXPECT_LT(of.probability[best(Goal::kMinimize).row - 1], 0.4);
        EXPECT_THAT(best(Goal::kMaximize).score, testing::AllOf(testing::Gt(0), testing::Le(1)));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, ClassifierSuggest,
                         testing::Values(Inference::kEp, Inference::kLaplace, Inference::kMcmc));

TEST(Suggest, FillsInItsChoices) {
  const Table candidates = TableOf({{"x1", {0, 1}}});
  const SuggestAnswer usual = Must(Wave().model->Suggest(candidates, {}));
  EXPECT_EQ(usual.suggestions.size(), 1);
  EXPECT_EQ(usual.goal, Goal::kLearn);
  EXPECT_EQ(usual.rule, Rule::kAuto);
  EXPECT_EQ(Must(Wave().model->Suggest(candidates, {Goal::kMinimize})).rule, Rule::kEi);
}

TEST(Suggest, SaysWhatIsWrong) {
  const auto error = [](const Fitted& fitted, const SuggestQuery& query, size_t candidates = 2) {
    const Table table = TableOf({{"x1", std::vector<double>(candidates)}});
    return fitted.model->Suggest(table, query).status().ToString();
  };
  const Fitted wave = Wave();
  EXPECT_THAT(error(wave, {.count = 3}), HasSubstr("only 2 candidates"));
  EXPECT_THAT(error(wave, {}, 0), HasSubstr("no candidates"));
  EXPECT_THAT(error(wave, {}, limits::kCandidates + 1), HasSubstr("RESOURCE_EXHAUSTED"));
  EXPECT_THAT(error(wave, {.count = limits::kSuggestions + 1}), HasSubstr("RESOURCE_EXHAUSTED"));
  EXPECT_THAT(error(wave, {.rule = Rule::kUcb}), HasSubstr("not for the goal learn"));
  EXPECT_THAT(error(wave, {.goal = Goal::kMaximize, .label = "1"}),
              HasSubstr("only for a classifier"));
  EXPECT_THAT(wave.model->Suggest(TableOf({{"z", {1}}}), {}).status().ToString(), HasSubstr("x1"));

  const auto sign = [](synthetic::Row x, Random& /*random*/) { return x[0] > 0 ? 1.0 : 0.0; };
  const Fitted classifier = FitY(Generate(30, 1, sign), {.task = Task::kClassify});
  EXPECT_THAT(error(classifier, {Goal::kMaximize}), HasSubstr("give its label"));
  EXPECT_THAT(error(classifier, {.goal = Goal::kMaximize, .label = "7"}),
              HasSubstr("no class \"7\""));

  EXPECT_THAT(error(wave, {.ranges = {{"x1", 0, 1}}}), HasSubstr("not both"));
  EXPECT_THAT(error(wave, {.ranges = {{"x1", 1, 0}}}, 0), HasSubstr("the lower first"));
  EXPECT_THAT(error(wave, {.ranges = {{"x2", 0, 1}}}, 0), HasSubstr("needs a range"));
  EXPECT_THAT(error(FitY(Generate(30, 0, synthetic::TwoBumps), {.task = Task::kRegress}), {}),
              HasSubstr("no predictors"));
}

}  // namespace
}  // namespace gpserve
