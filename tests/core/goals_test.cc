// Suggest with several goals and requirements, and on functions that mislead it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/math/special.h"
#include "core/predict/pareto_front.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using synthetic::TableOf;
using testing::HasSubstr;

// All that a front asks of an objective is its expected improvement, which needs no function.
struct NoFunction final : LatentFunction {
  std::vector<MeanAndVariance> Latent(const InputBlock& /*block*/,
                                      Variance /*kind*/) const override {
    return {};
  }
  double Noise() const override { return 1; }
  const Member& mode() const override { return member; }

  Member member;
};

// The gain is the volume of the points that a candidate dominates and no run does.
TEST(ParetoFront, AgreesWithMonteCarloForThreeGoals) {
  const NoFunction function;
  std::vector<Aim> aims;
  for (const Goal goal : {Goal::kMaximize, Goal::kMinimize, Goal::kMaximize})
    aims.push_back({Objective::Of(function, {}), nullptr, {}, goal});
  // These three give the front a floor in each goal, below which nothing is left to gain.
  std::vector<Eigen::Array3d> heights = {{9, 9, 0}, {9, 0, 9}, {0, 9, 9}};
  Random random(1);
  const auto uniform = [&] {
    return Eigen::Array3d(random.Uniform(), random.Uniform(), random.Uniform());
  };
  while (heights.size() < 15) heights.push_back(uniform());
  const auto run_at = [](const Eigen::Array3d& at, double sd) {
    return Assessment{{{at[0], sd}, {-at[1], sd}, {at[2], sd}}};
  };
  std::vector<Assessment> runs;
  for (const Eigen::Array3d& at : heights) runs.push_back(run_at(at, 0));

  constexpr int kDraws = 400'000;
  double volume = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Eigen::Array3d point = 2 * uniform();
    const Eigen::Array3d result =
        0.8 + (0.25 * Eigen::Array3d(random.Normal(), random.Normal(), random.Normal()));
    const auto dominates = [&](const Eigen::Array3d& at) { return (at > point).all(); };
    volume += dominates(result) && std::ranges::none_of(heights, dominates) ? 8.0 / kDraws : 0;
  }
  EXPECT_NEAR(ParetoFront(aims, runs).ExpectedGain(run_at(Eigen::Array3d::Constant(0.8), 0.25)),
              volume, 0.03 * volume);
}

// Between x = -0.5 and 0.5, one goal can only gain at the other's cost. Runs pass below x = 0.2.
const Model& TradeOff() {
  static const Fitted kFitted = [] {
    std::vector<Column> runs = {{"x"}, {"yield"}, {"cost"}, {"passed"}};
    for (const double x :
         {-1.0, -0.9, -0.75, -0.6, -0.45, -0.1, 0.1, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0}) {
      runs[0].numbers.push_back(x);
      runs[1].numbers.push_back(-Square(x - 0.5));
      runs[2].numbers.push_back(Square(x + 0.5));
      runs[3].text.emplace_back(x < 0.2 ? "yes" : "no");
    }
    return Must(FitJoint(TableOf(runs), {"yield", "cost", "passed"},
                         {.task = Task::kRegress, .categorical = {"passed"}}));
  }();
  return *kFitted.model;
}

TEST(Goals, FillTheGapsOfTheParetoFront) {
  const SuggestAnswer answer = Must(TradeOff().Suggest(
      Table(), {.count = 3,
                .ranges = {{"x", -1, 1}},
                .goals = {{"yield", Goal::kMaximize}, {"cost", Goal::kMinimize}}}));
  const std::vector<double>& x = answer.settings[0].numbers;
  EXPECT_NEAR(x[0], -0.27, 0.1);
  for (size_t k = 1; k < x.size(); ++k) {
    EXPECT_LT(std::abs(x[k]), 0.52);
    EXPECT_GT(std::abs(x[k] - x[k - 1]), 0.03);
  }
  EXPECT_EQ(answer.targets[1].target, "cost");
  EXPECT_NEAR(answer.targets[1].expectations[0].mean, Square(x[0] + 0.5), 0.02);
}

TEST(Requirements, HoldAGoalBack) {
  const auto best = [](const char* require) {
    return Must(TradeOff().Suggest(
        Table(),
        {.ranges = {{"x", -1, 1}}, .goals = {{"yield", Goal::kMaximize}}, .require = require}));
  };
  const SuggestAnswer cheap = best("cost < 0.25");
  EXPECT_NEAR(cheap.settings[0].numbers[0], 0, 0.03);
  EXPECT_GT(cheap.chances[0], 0.5);
  EXPECT_THAT(best("passed = yes").settings[0].numbers[0],
              testing::AllOf(testing::Gt(0.1), testing::Lt(0.45)));
  // No run meets this one yet.
  EXPECT_NEAR(best("cost > 0.03 & cost < 0.1 & yield > -0.9").settings[0].numbers[0], -0.25, 0.08);
}

TEST(Requirements, TellLessFromAtMostForACount) {
  const auto counts = [](synthetic::Row x, Random& random) {
    return synthetic::Poisson(std::exp(1 + x[0]), random);
  };
  const Fitted fitted = synthetic::FitY(synthetic::Generate(200, 1, counts), {.lower_bound = 0});
  const Table row = TableOf({{"x1", {0}}});
  const auto chance = [&](const char* require) {
    return Must(fitted.model->Suggest(row, {.goal = Goal::kMaximize, .require = require}))
        .chances[0];
  };
  EXPECT_DOUBLE_EQ(chance("y < 3"), chance("y <= 2"));
  EXPECT_DOUBLE_EQ(chance("y < 2.7"), chance("y <= 2"));
  EXPECT_NEAR(chance("y <= 2") + chance("y >= 3"), 1, 1e-12);
  EXPECT_NEAR(chance("y <= 2"), 0.49, 0.1);
  EXPECT_NEAR(chance("y <= 0"), 0.08, 0.06);
  EXPECT_EQ(chance("y < 0"), 0);
}

TEST(Goals, SayWhatIsWrong) {
  const auto refusal = [](const SuggestQuery& query) {
    return TradeOff().Suggest(TableOf({{"x", {0}}}), query).status().ToString();
  };
  const std::map<std::string, Goal> cheap = {{"cost", Goal::kMinimize}};
  EXPECT_THAT(refusal({Goal::kMaximize}), HasSubstr("yield=maximize"));
  EXPECT_THAT(refusal({.goals = {{"price", Goal::kMinimize}}}),
              HasSubstr(R"(it has "yield", "cost")"));
  EXPECT_THAT(refusal({.goals = {{"cost", Goal::kLearn}}}), HasSubstr("maximize or minimize"));
  EXPECT_THAT(refusal({.goals = {{"passed", Goal::kMaximize}}}), HasSubstr("give its label"));
  EXPECT_THAT(refusal({.rule = Rule::kUcb, .goals = cheap, .require = "yield > 0"}),
              HasSubstr("rule ei"));
  EXPECT_THAT(refusal({.goals = cheap, .require = "yield > 0 | cost < 1"}), HasSubstr("not by |"));
  EXPECT_THAT(refusal({.goals = cheap, .require = "yield = 0"}), HasSubstr("by <, <=, > or >="));
  EXPECT_THAT(refusal({.goals = cheap, .require = "yield > 1 & yield < 0"}), HasSubstr("no value"));
}

// These first runs of Forrester's function show only its lesser minimum, of -0.99.
TEST(Search, LeavesALocalMinimum) {
  const auto forrester = [](double x) { return Square((6 * x) - 2) * std::sin((12 * x) - 4); };
  for (const Task task : {Task::kRegress, Task::kDensity}) {
    std::vector<Column> runs = {{"x", {0.2, 0.5, 0.97}}, {"y"}};
    for (size_t run = 0; run < 20; ++run) {
      if (run == runs[0].size()) {
        const SuggestQuery query{.goal = Goal::kMinimize, .ranges = {{"x", 0, 1}}};
        runs[0].numbers.push_back(
            Must(synthetic::FitY(runs, {.task = task}).model->Suggest(Table(), query))
                .settings[0]
                .numbers[0]);
      }
      runs[1].numbers.push_back(forrester(runs[0].numbers[run]));
    }
    EXPECT_NEAR(std::ranges::min(runs[1].numbers), -6.0207, 0.05);
  }
}

// Most of these runs lie at one edge, as if the column spanned many decades.
TEST(Search, IsNotMisledByRunsThatCrowd) {
  const auto fitted = [](double (*law)(double)) {
    std::vector<Column> runs = {{"x", {0.2, 0.4, 0.6, 0.8, 1}}, {"y"}};
    for (int k = 0; k < 12; ++k) runs[0].numbers.push_back(1e-5 * std::pow(2, k));
    for (const double x : runs[0].numbers) runs[1].numbers.push_back(law(x));
    return synthetic::FitY(runs, {.task = Task::kRegress}).model;
  };
  const auto mean = [](const Model& model, double x) {
    return Must(model.ConditionalDensity(TableOf({{"x", {x}}}), {})).mean[0];
  };
  EXPECT_NEAR(mean(*fitted([](double x) { return std::sin(7 * x); }), 0.7), std::sin(4.9), 0.03);
  // A dose that does act by its logarithm keeps its warp.
  EXPECT_NEAR(mean(*fitted([](double x) { return std::log(x); }), 0.07), std::log(0.07), 0.05);
}

TEST(BoundedRegression, IsATruncatedNormalAndExpectsNoGainPastItsBound) {
  const auto rising = [](synthetic::Row x, Random& random) {
    return std::min(90 + (9 * x[0]) + random.Normal(), 100.0);
  };
  const std::vector<Column> runs = synthetic::Generate(40, 1, rising);
  const FitOptions options{.task = Task::kRegress, .upper_bound = 100, .mean = Mean::kLinear};
  const Fitted fitted = synthetic::FitY(runs, options);
  const Table rows = TableOf({{"x1", {1.1, 30}}});
  const DensityAnswer free =
      Must(synthetic::FitY(runs, {.task = Task::kRegress, .mean = Mean::kLinear})
               .model->ConditionalDensity(rows, {}));
  const DensityAnswer cut = Must(fitted.model->ConditionalDensity(rows, {}));
  const double z = (100 - free.mean[0]) / free.sd[0];
  EXPECT_NEAR(cut.mean[0], free.mean[0] - (free.sd[0] * std::exp(NormalLogPdf(z)) / NormalCdf(z)),
              0.01);
  EXPECT_THAT(cut.quantiles[2].value,
              testing::Each(testing::AllOf(testing::Gt(99), testing::Le(100))));

  const SuggestAnswer answer = Must(fitted.model->Suggest(rows, {Goal::kMaximize}));
  EXPECT_EQ(answer.expectations[0].mean, 100);
  EXPECT_LT(answer.suggestions[0].score, 3);
}

}  // namespace
}  // namespace gpserve
