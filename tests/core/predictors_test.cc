// Predictors and classes as they really are, generated so that the truth is known.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::Lt;
using testing::Pair;

ClassAnswer Classify(const Fitted& fitted, std::vector<Column> columns, double band = 0) {
  return Must(fitted.model->PredictProba(TableOf(std::move(columns)), {.band = band}));
}

DensityAnswer Describe(const Fitted& fitted, std::vector<Column> columns) {
  return Must(fitted.model->ConditionalDensity(TableOf(std::move(columns)), {}));
}

// A category with an effect of its own, of standard deviation 1, and noise of 0.3.
std::vector<Column> Towns(size_t rows, size_t towns, uint64_t seed) {
  std::vector<Column> columns = {{"town"}, {"y"}};
  Random random(seed);
  for (size_t i = 0; i < rows; ++i) {
    const size_t town = random.Below(towns);
    columns[0].text.push_back("town" + std::to_string(town));
    columns[1].numbers.push_back(Random(99, town).Normal() + (0.3 * random.Normal()));
  }
  return columns;
}

TEST(Predictors, AnUnseenCategoryIsUnknownNovelAndCounted) {
  const DensityAnswer answer =
      Describe(FitY(Towns(400, 8, 1)), {{"town", {}, {"town3", "atlantis", ""}}});
  EXPECT_THAT(answer.unseen_categories, ElementsAre(Pair("town", 1)));
  EXPECT_LT(answer.novelty[0], 0.1);
  EXPECT_GE(answer.novelty[1], 0.5);
  EXPECT_NEAR(answer.sd[0], 0.3, 0.08);
  EXPECT_GT(answer.sd[1], 2 * answer.sd[0]);
  EXPECT_EQ(answer.sd[1], answer.sd[2]);
}

TEST(Predictors, ACategoryThatDeterminesTheTargetIsNoIdentifier) {
  std::vector<Column> columns = {{"group"}, {"y"}};
  for (int i = 0; i < 300; ++i) {
    columns[0].text.push_back(std::to_string(i % 4) + "th");
    columns[1].numbers.push_back(i % 2);
  }
  EXPECT_LT(Evaluate(*FitY(columns).model, columns).scores.log_loss, 0.02);
  for (size_t i = 0; i < 300; ++i) columns[1].numbers[i] = std::exp(static_cast<double>(i % 4));
  const DensityAnswer answer = Describe(FitY(columns), {{"group", {}, {"2th"}}});
  EXPECT_NEAR(answer.mean[0], std::exp(2), 0.2);
}

TEST(Predictors, ALinearMeanStaysLinearBeyondAHeavyTail) {
  std::vector<Column> columns =
      Generate(150, 1, [](Row /*x*/, Random& random) { return 0.1 * random.Normal(); });
  for (size_t i = 0; i < 150; ++i) {
    columns[0].numbers[i] = 1 / (1.01 + columns[0].numbers[i]);
    columns[1].numbers[i] += 3 * columns[0].numbers[i];
  }
  const Fitted fitted = FitY(columns, {.task = Task::kRegress, .mean = Mean::kLinear});
  EXPECT_NEAR(Describe(fitted, {{"x1", {1000}}}).mean[0], 3000, 30);
}

TEST(Predictors, ThousandsOfCategoriesMakeASmallModelThatUsesThem) {
  const Fitted fitted = FitY(Towns(10'000, 2000, 1), {.anchors = 128});
  const Record inputs = fitted.model->Save().children.at("inputs").front();
  EXPECT_LT(inputs.floats.at("scale").size(), 30);
  const Evaluation fresh = Evaluate(*fitted.model, Towns(2000, 2000, 2));
  EXPECT_LT(fresh.scores.log_loss, fresh.baseline.log_loss - 0.6);
  EXPECT_NEAR(fresh.scores.coverage[2].observed, 0.9, 0.05);
}

TEST(Predictors, AValueMissingOnlyAtPredictionIsAveragedOver) {
  const auto sum = [](Row x, Random& random) {
    return (3 * x[0]) + x[1] + (0.1 * random.Normal());
  };
  const DensityAnswer answer =
      Describe(FitY(Generate(400, 2, sum)), {{"x1", {0.5, 0.5}}, {"x2", {0, NAN}}});
  EXPECT_NEAR(answer.sd[0], 0.1, 0.04);
  EXPECT_NEAR(answer.mean[1], 1.5, 0.3);
  EXPECT_NEAR(answer.sd[1], std::sqrt(1.0 / 3), 0.2);
}

TEST(Predictors, ABlankKeepsTheRiskOfItsColumnsRareValues) {
  const auto law = [](Row x, Random& random) {
    return random.Uniform() < (x[0] > 0.86 ? 0.8 : 0.01 * (1 + x[1])) ? 1.0 : 0.0;
  };
  const Fitted fitted = FitY(Generate(4000, 3, law));
  std::vector<Column> blank = Generate(200, 3, law, 2);
  std::ranges::fill(blank[0].numbers, NAN);
  const std::vector<double> risks =
      Must(fitted.model->PredictProba(TableOf(blank), {})).classes[1].probability;
  // The truth is about 0.065.
  EXPECT_LT(std::ranges::count_if(risks, [](double risk) { return risk < 0.03; }), 20);
}

TEST(Predictors, ModesThatMoveQuicklyOrStayPutAreBothFound) {
  const synthetic::Law moving = [](Row x, Random& random) {
    return std::sin((7 * x[0]) + (2.1 * static_cast<double>(random.Below(3)))) +
           (0.04 * random.Normal());
  };
  const synthetic::Law fixed = [](Row x, Random& random) {
    return std::round((3 * x[0]) + (3 * x[1]) + (0.8 * random.Normal())) + (0.05 * random.Normal());
  };
  // One mode would leave losses of 0.7 and 1.2.
  for (const auto& [law, columns, most] : {std::tuple(moving, 1U, -0.3), {fixed, 2U, 0.7}}) {
    const Fitted fitted = FitY(Generate(5000, columns, law));
    EXPECT_LT(synthetic::Evaluate(*fitted.model, Generate(1000, columns, law, 2)).scores.log_loss,
              most);
  }
}

TEST(Predictors, MissingInTrainingCanItselfBeInformative) {
  std::vector<Column> columns = Generate(300, 1, synthetic::Wave);
  for (size_t i = 0; i < 300; i += 4) {
    columns[1].numbers[i] += 5 - std::sin(3 * columns[0].numbers[i]);
    columns[0].numbers[i] = NAN;
  }
  const Fitted fitted = FitY(columns);
  EXPECT_EQ(fitted.summary.columns[0].missing, 75);
  EXPECT_THAT(Describe(fitted, {{"x1", {NAN, 0}}}).mean,
              ElementsAre(testing::DoubleNear(5, 0.2), testing::DoubleNear(0, 0.2)));
}

TEST(Predictors, APeriodicColumnWrapsRound) {
  const auto daily = [](Row x, Random& random) {
    return std::sin(std::numbers::pi * x[0]) + (0.1 * random.Normal());
  };
  const DensityAnswer answer =
      Describe(FitY(Generate(300, 1, daily), {.periodic = {{"x1", 2}}}), {{"x1", {0.5, 20.5}}});
  EXPECT_NEAR(answer.mean[0], 1, 0.06);
  EXPECT_NEAR(answer.mean[1], answer.mean[0], 1e-6);
  EXPECT_LT(answer.novelty[1], 0.1);
}

TEST(Predictors, OneWildValueDoesNotSpoilAColumn) {
  std::vector<Column> columns = Generate(500, 2, synthetic::TwoClasses);
  const std::vector<Column> fresh = Generate(3000, 2, synthetic::TwoClasses, 2);
  const double clean = Evaluate(*FitY(columns).model, fresh).scores.log_loss;
  columns[0].numbers[9] = 1e300;
  EXPECT_NEAR(Evaluate(*FitY(columns).model, fresh).scores.log_loss, clean, 0.02);
}

TEST(Predictors, NoiseColumnsGetLittleRelevance) {
  for (const synthetic::Law& law :
       {synthetic::Law(synthetic::Wave), synthetic::Law(synthetic::Branches)}) {
    EXPECT_GT(FitY(Generate(600, 8, law)).summary.columns[0].relevance, 0.9);
  }
}

TEST(Predictors, RipplesTooFineForAFewAnchorsAreNotTakenForNoise) {
  const auto law = [](Row x, Random& random) {
    const double ripples = 0.3 * std::sin(25 * x[0]) * std::sin(25 * x[1]);
    return (2 * x[0]) + x[1] + ripples + (0.03 * random.Normal());
  };
  // Taken for noise, the ripples would leave a loss of -0.46. The truth has -2.09.
  const Fitted fitted = FitY(Generate(1800, 2, law));
  EXPECT_LT(synthetic::Evaluate(*fitted.model, Generate(1000, 2, law, 2)).scores.log_loss, -1.2);
}

TEST(Predictors, FarFromTheDataAClassifierReturnsToTheFrequencies) {
  for (const synthetic::Law& law :
       {synthetic::Law(synthetic::TwoClasses), synthetic::Law(synthetic::ThreeClasses)}) {
    const Fitted fitted = FitY(Generate(300, 2, law), {.task = Task::kClassify});
    const ClassAnswer answer = Classify(fitted, {{"x1", {0.5, 1e4}}, {"x2", {0.5, -1e300}}}, 0.9);
    EXPECT_THAT(answer.novelty, ElementsAre(Lt(0.1), Gt(0.99)));
    for (size_t c = 0; c < answer.classes.size(); ++c) {
      const ClassProbabilities& of_class = answer.classes[c];
      EXPECT_NEAR(of_class.probability[1], fitted.summary.classes[c].frequency, 0.15);
      EXPECT_GT(of_class.high[1] - of_class.low[1], of_class.high[0] - of_class.low[0]);
    }
  }
}

TEST(Predictors, FarFromTheDataADensityWidens) {
  const DensityAnswer answer =
      Describe(FitY(Generate(300, 1, synthetic::Wave)), {{"x1", {0, 100}}});
  EXPECT_THAT(answer.sd, ElementsAre(Lt(0.3), AllOf(Gt(0.5), Lt(20))));
  EXPECT_THAT(answer.novelty, ElementsAre(Lt(0.1), Gt(0.99)));
}

TEST(Classes, SeparableOnesGetConfidentButFiniteProbabilities) {
  const Fitted fitted =
      FitY(Generate(300, 1, [](Row x, Random& /*random*/) { return x[0] > 0 ? 1.0 : 0.0; }));
  const ClassAnswer answer = Classify(fitted, {{"x1", {-0.5, 0.5}}});
  EXPECT_THAT(answer.classes[1].probability, ElementsAre(AllOf(Gt(0), Lt(0.01)), Gt(0.99)));
  EXPECT_TRUE(std::isfinite(answer.classes[0].log_probability[1]));
}

TEST(Classes, ARareOneIsFoundAndOneWithASingleRowStaysRare) {
  const auto rare = [](Row x, Random& random) {
    return x[0] > 0.96 ? 2 : synthetic::TwoClasses(x, random);
  };
  std::vector<Column> columns = Generate(900, 2, rare);
  columns[2].numbers[0] = 3;
  const ClassAnswer answer =
      Classify(FitY(columns, {.task = Task::kClassify}), {{"x1", {0.99, 0.3}}, {"x2", {0, 0}}});
  EXPECT_THAT(answer.classes[2].probability, ElementsAre(Gt(0.3), Lt(0.02)));
  EXPECT_THAT(answer.classes[3].probability, Each(AllOf(Gt(0), Lt(0.05))));
}

TEST(Classes, SharpThresholdsOnHeavyTailedColumnsAreLearned) {
  const auto generate = [](size_t rows, uint64_t seed) {
    const auto thresholds = [](Row x, Random& /*random*/) {
      return x[0] > 0.3 ? 0 : x[1] > 0.9 ? 1 : 2;
    };
    std::vector<Column> columns = Generate(rows, 4, thresholds, seed);
    for (size_t j = 0; j < 4; ++j) {
      for (double& x : columns[j].numbers) x = std::tan(std::numbers::pi * x / 2);
    }
    return columns;
  };
  EXPECT_LT(Evaluate(*FitY(generate(1000, 1), {.task = Task::kClassify}).model, generate(2000, 2))
                .scores.log_loss,
            0.06);
}

TEST(SmallTables, MoreColumnsThanRowsFit) {
  const auto broad = [](Row x, Random& /*random*/) { return x[0] + x[1] + x[2] > 0 ? 1.0 : 0.0; };
  EXPECT_LT(
      Evaluate(*FitY(Generate(40, 200, broad)).model, Generate(500, 200, broad, 2)).scores.log_loss,
      0.8);
  const Evaluation density = Evaluate(*FitY(Generate(40, 200, synthetic::Wave)).model,
                                      Generate(500, 200, synthetic::Wave, 2));
  EXPECT_LT(density.scores.log_loss, density.baseline.log_loss + 0.5);
}

TEST(SmallTables, ThreeRowsFit) {
  const Column x{"x", {1, 2, 3}};
  const ClassAnswer classes = Classify(FitY({x, {"y", {}, {"a", "a", "b"}}}), {x});
  EXPECT_THAT(classes.classes[0].probability, Each(AllOf(Gt(0.05), Lt(0.99))));
  for (const Task task : {Task::kDensity, Task::kRegress}) {
    const DensityAnswer answer =
        Describe(FitY({x, {"y", {1.1, 1.9, 4.7}}}, {.task = task}), {{"x", {1.5, 2.5}}});
    EXPECT_THAT(answer.mean, Each(AllOf(Gt(0), Lt(5))));
    EXPECT_THAT(answer.sd, Each(AllOf(Gt(0.1), Lt(10))));
  }
  EXPECT_THAT(Describe(FitY({{"y", {1.1, 1.9, 4.7}}}), {}).sd, ElementsAre(AllOf(Gt(0.5), Lt(10))));
}

TEST(LargeTables, RowsBeyondThoseKeptInMemoryStillCount) {
  // So weak a signal is lost in a small sample.
  const auto faint = [](Row x, Random& random) {
    return random.Uniform() < 0.5 + (0.05 * x[0]) ? 1.0 : 0.0;
  };
  const std::vector<Column> columns = Generate(200'000, 1, faint);
  const ClassAnswer answer =
      Classify(FitY(columns, {.kernel = Kernel::kSe, .length_scale = 5, .amplitude = 0.5}),
               {{"x1", {-0.6, 0.6}}});
  EXPECT_THAT(answer.classes[1].probability,
              ElementsAre(testing::DoubleNear(0.47, 0.003), testing::DoubleNear(0.53, 0.003)));
}

}  // namespace
}  // namespace gpserve
