// What trees do for a whole model, and what they must leave alone.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::Rules;
using synthetic::TableOf;

double Steps(Row x, Random& random) { return Rules(x) + (0.1 * random.Normal()); }
double OverOne(Row x, Random& /*random*/) { return Rules(x) > 1 ? 1 : 0; }
double Level(Row x, Random& /*random*/) { return Rules(x); }
double OftenZero(Row x, Random& random) { return Rules(x) > 1 ? 0 : 3 + random.Normal(); }

// The largest that any part of the model gives them.
double WeightOfTrees(const Fitted& fitted) {
  double most = 0;
  for (const auto& [name, value] : fitted.summary.hyperparameters) {
    if (name.ends_with("trees.weight")) most = std::max(most, value);
  }
  return most;
}

TEST(Trees, FindRulesThatThePlainGpBlursForEveryTask) {
  struct Case {
    synthetic::Law law;
    Task task;
    double gain;
  };
  for (const auto& [law, task, gain] : {Case{OverOne, Task::kClassify, 0.05},
                                        {Level, Task::kClassify, 0.1},
                                        {Steps, Task::kDensity, 0.1},
                                        {OftenZero, Task::kDensity, 0.05},
                                        {Steps, Task::kRegress, 0.2}}) {
    const std::vector<Column> fresh = Generate(2000, 4, law, 2);
    const Fitted with = FitY(Generate(700, 4, law), {.task = task});
    const Fitted without = FitY(Generate(700, 4, law), {.task = task, .trees = Trees::kOff});
    const double loss = Evaluate(*with.model, fresh).scores.log_loss;
    EXPECT_LT(loss, Evaluate(*without.model, fresh).scores.log_loss - gain);
    EXPECT_GT(with.summary.held_out_loss, loss - 0.25);
    EXPECT_GT(WeightOfTrees(with), 0.3);
    EXPECT_EQ(WeightOfTrees(without), 0);
    EXPECT_EQ(Evaluate(*Must(LoadModel(with.model->Save())), fresh).scores.log_loss, loss);
  }
}

TEST(Trees, LeaveASmoothFunctionToThePlainGp) {
  const auto smooth = [](Row x, Random& random) {
    return std::sin(3 * x[0] * x[1]) + (0.01 * random.Normal());
  };
  for (const Task task : {Task::kDensity, Task::kRegress}) {
    EXPECT_TRUE(FitY(Generate(300, 2, smooth), {.task = task}).model->Save() ==
                FitY(Generate(300, 2, smooth), {.task = task, .trees = Trees::kOff}).model->Save());
  }
}

TEST(Trees, FindTwoColumnsThatMatterOnlyTogetherAmongMany) {
  const auto either = [](Row x, Random& random) {
    return (x[7] * x[31] > 0) == (random.Uniform() < 0.9) ? 1 : 0;
  };
  const Fitted fitted = FitY(Generate(1000, 60, either));
  EXPECT_LT(Evaluate(*fitted.model, Generate(2000, 60, either, 2)).scores.log_loss, 0.42);
  EXPECT_GT(fitted.summary.columns[7].relevance + fitted.summary.columns[31].relevance, 0.8);
}

TEST(Trees, SeeEveryColumnOfADensityWhoseGpHeedsAFew) {
  const auto law = [](Row x, Random& random) { return Steps(x.subspan(25), random); };
  const Fitted fitted = FitY(Generate(900, 30, law));
  EXPECT_GT(WeightOfTrees(fitted), 0.3);
  EXPECT_TRUE(std::ranges::any_of(fitted.summary.hyperparameters, [](const auto& entry) {
    return entry.first.ends_with("features_heeded");
  }));
  EXPECT_LT(
      Evaluate(*Must(LoadModel(fitted.model->Save())), Generate(1000, 30, law, 2)).scores.log_loss,
      -0.4);
}

TEST(Trees, DoNotFlattenATrendBeyondTheDataInConfidence) {
  const auto law = [](Row x, Random& random) {
    return (8 * x[0]) + (x[1] > 0.4 ? 2 : 0) + (0.3 * random.Normal());
  };
  std::vector<Column> later = Generate(500, 2, law, 2);
  for (size_t i = 0; i < 500; ++i) {
    const double x = 1.2 + (0.2 * later[0].numbers[i]);
    later[2].numbers[i] += 8 * (x - std::exchange(later[0].numbers[i], x));
  }
  const Fitted fitted = FitY(Generate(800, 2, law));
  EXPECT_GT(WeightOfTrees(fitted), 0.1);
  EXPECT_GT(Evaluate(*fitted.model, later).scores.coverage[2].observed, 0.8);
}

TEST(Trees, HaveNoSayFarFromTheData) {
  const Table rows =
      TableOf({{"x1", {0.8, 300}}, {"x2", {0, 0}}, {"x3", {0.5, 300}}, {"x4", {-0.5, -300}}});
  const Fitted classifier = FitY(Generate(700, 4, OverOne));
  const ClassProbabilities second =
      Must(classifier.model->PredictProba(rows, {.band = 0.9})).classes[1];
  EXPECT_GT(second.low[0], 0.9);
  EXPECT_NEAR(second.probability[1], classifier.summary.classes[1].frequency, 0.1);
  EXPECT_GT(second.high[1] - second.low[1], 0.8);
  for (const Task task : {Task::kDensity, Task::kRegress}) {
    const DensityAnswer answer =
        Must(FitY(Generate(700, 4, Steps), {.task = task}).model->ConditionalDensity(rows, {}));
    EXPECT_NEAR(answer.mean[0], 3, 0.15);
    EXPECT_GT(answer.sd[1], 3 * answer.sd[0]);
  }
}

TEST(Trees, GuideASearchToTheBestRule) {
  const std::vector<Column> candidates = Generate(200, 4, Level, 3);
  const auto best = [&](const Fitted& fitted, const std::string& label) {
    const SuggestQuery query{.goal = Goal::kMaximize, .rule = Rule::kUcb, .label = label};
    return candidates.back()
        .numbers[Must(fitted.model->Suggest(TableOf(candidates), query)).suggestions[0].row - 1];
  };
  EXPECT_EQ(best(FitY(Generate(500, 4, Steps), {.task = Task::kRegress}), ""), 3);
  EXPECT_GT(best(FitY(Generate(500, 4, OverOne)), "1"), 1);
}

TEST(Trees, AreOffForWhoeverNamesAMethodUnlessAskedFor) {
  const std::vector<Column> columns = Generate(200, 4, OverOne);
  for (FitOptions options : {FitOptions{.kernel = Kernel::kMatern32},
                             {.inference = Inference::kLaplace},
                             {.amplitude = 2}}) {
    EXPECT_EQ(FitY(columns, options).summary.options.trees, Trees::kOff);
    options.trees = Trees::kOn;
    EXPECT_GT(WeightOfTrees(FitY(columns, options)), 0);
  }
  const auto refused =
      Fit(TableOf(columns), "y", {.inference = Inference::kMcmc, .trees = Trees::kOn});
  EXPECT_THAT(refused.status().ToString(), testing::HasSubstr("leave trees out"));
}

TEST(Trees, GrowTheSameOnAnyNumberOfThreadsAndDifferWithTheSeed) {
  const Table table = TableOf(Generate(900, 20, Level));
  const Record once = Must(Fit(table, "y", {.task = Task::kClassify})).model->Save();
  EXPECT_TRUE(once ==
              Must(Fit(table, "y", {.task = Task::kClassify}, {.threads = 3})).model->Save());
  EXPECT_FALSE(once == Must(Fit(table, "y", {.task = Task::kClassify, .seed = 1})).model->Save());
}

}  // namespace
}  // namespace gpserve
