// What Fit accepts, refuses, decides and leaves unchanged.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/core/learned.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;
using synthetic::TwoClasses;
using synthetic::Wave;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

std::string Refusal(std::vector<Column> columns, const FitOptions& options = {},
                    absl::StatusCode code = absl::StatusCode::kInvalidArgument) {
  const absl::Status status = Fit(TableOf(std::move(columns)), "y", options).status();
  EXPECT_EQ(status.code(), code) << status;
  return std::string(status.message());
}

TEST(Fit, RefusesBadTablesAndSaysWhere) {
  const Column x{"x", {1, 2, 3}};
  EXPECT_THAT(Refusal({{"x", {1, INFINITY, 3}}, {"y", {1, 2, 4}}}),
              HasSubstr("column \"x\", row 2"));
  EXPECT_THAT(Refusal({x, {"y", {1, 2, -INFINITY}}}), HasSubstr("column \"y\", row 3"));
  EXPECT_THAT(Refusal({x, {"y", {}, {"a", "a", ""}}}), HasSubstr("same class"));
  EXPECT_THAT(Refusal({x, {"y", {5, 5, 5}}}), HasSubstr("constant"));
  EXPECT_THAT(Refusal({x, {"y", {NAN, NAN, NAN}}}), HasSubstr("no row has a target"));
  EXPECT_THAT(Refusal({{"x"}, {"y"}}), HasSubstr("no rows"));
  EXPECT_THAT(Refusal({x}), HasSubstr("column \"y\": the table has no such column"));
  EXPECT_THAT(Refusal({x, {"y", {}, {"1", "two", "3"}}}, {.task = Task::kDensity}),
              HasSubstr("row 2: \"two\""));
  EXPECT_THAT(Refusal({x, {"y", {1, 2, 9}}}, {.upper_bound = 5}), HasSubstr("row 3: 9 is outside"));
  EXPECT_THAT(Refusal({{"w", {1, -1, 1}}, {"y", {1, 2, 4}}}, {.weight = "w"}),
              HasSubstr("column \"w\", row 2"));
}

TEST(Fit, RefusesAStrayWordAmongNumbers) {
  std::vector<Column> columns = Generate(50, 0, synthetic::TwoBumps);
  Column typed{"x"};
  for (int i = 0; i < 50; ++i) typed.text.push_back(i == 7 ? "oops" : std::to_string(i));
  columns.push_back(typed);
  EXPECT_THAT(Refusal(columns), HasSubstr("column \"x\", row 8: \"oops\""));
}

TEST(Fit, RefusesSenselessMethodsByName) {
  const std::vector<Column> numbers = Generate(20, 2, Wave);
  const std::vector<Column> classes = Generate(20, 2, synthetic::ThreeClasses);
  EXPECT_THAT(Refusal(classes, {.task = Task::kClassify, .link = Link::kProbit}),
              HasSubstr("probit"));
  EXPECT_THAT(Refusal(classes, {.task = Task::kClassify, .form = Form::kDirect}),
              HasSubstr("form"));
  EXPECT_THAT(Refusal(numbers, {.inference = Inference::kEp}), HasSubstr("inference ep"));
  EXPECT_THAT(Refusal(numbers, {.tails = Tails::kMonotone}), HasSubstr("tails monotone"));
  EXPECT_THAT(Refusal(numbers, {.form = Form::kDirect, .base = Base::kStacked}),
              HasSubstr("form direct"));
  EXPECT_THAT(Refusal(numbers, {.inference = Inference::kLaplace, .family = Family::kLatent}),
              HasSubstr("family latent"));
  EXPECT_THAT(Refusal(numbers, {.task = Task::kRegress, .inference = Inference::kMcmc}),
              HasSubstr("regress"));
  EXPECT_THAT(Refusal(numbers, {.length_scale = -1}), HasSubstr("length scale"));
  EXPECT_THAT(Refusal(numbers, {.anchors = 100'000}, absl::StatusCode::kResourceExhausted),
              HasSubstr("anchors"));
}

TEST(Fit, RefusesWhatWouldNotFitInMemory) {
  const auto fitted = Fit(TableOf(Generate(3000, 2, Wave)), "y", {}, {.memory_bytes = 1 << 20});
  EXPECT_TRUE(absl::IsResourceExhausted(fitted.status())) << fitted.status();
}

TEST(Fit, ChoosesTheTaskAndKeepsLabelsAsWritten) {
  const Column x{"x", {1, 2, 3, 4, 5}};
  const FitSummary text = FitY({x, {"y", {}, {"007", "1.0", "", "007", "1.0"}}}).summary;
  EXPECT_EQ(text.options.task, Task::kClassify);
  EXPECT_THAT(text.classes,
              ElementsAre(Field(&ClassSummary::label, "1.0"), Field(&ClassSummary::label, "007")));
  EXPECT_EQ(text.rows, 4);
  EXPECT_EQ(text.dropped_rows, 1);
  EXPECT_EQ(FitY({x, {"y", {}, {"TRUE", "False", "True", "false", "true"}}}).summary.classes.size(),
            2);
  EXPECT_EQ(FitY({x, {"y", {3, 8, 3, 8, 8}}}).summary.options.task, Task::kClassify);
  EXPECT_EQ(FitY({x, {"y", {3, 8, 4, 8, 9}}}).summary.options.task, Task::kDensity);
}

TEST(Fit, LeavesOutWhatSaysNothingAndSaysWhy) {
  std::vector<Column> columns = Generate(60, 2, TwoClasses);
  Column id{"id"};
  for (int i = 0; i < 60; ++i) id.text.push_back("row" + std::to_string(i));
  columns.insert(columns.begin(),
                 {id, {"one", std::vector(60, 1.0)}, {"none", std::vector<double>(60, NAN)}});
  const Fitted fitted = FitY(columns);
  EXPECT_THAT(fitted.summary.columns[0].note, HasSubstr("identifier"));
  EXPECT_THAT(fitted.summary.columns[1].note, HasSubstr("constant"));
  EXPECT_THAT(fitted.summary.columns[2].note, HasSubstr("empty"));
  EXPECT_TRUE(fitted.model->PredictProba(TableOf({{"x2", {0}}, {"x1", {0}}}), {}).ok());
  EXPECT_THAT(fitted.model->PredictProba(TableOf({{"x1", {0}}}), {}).status().ToString(),
              HasSubstr("\"x2\""));
  const Table worded = TableOf({{"x1", {}, {"0.5", "high"}}, {"x2", {0, 0}}});
  EXPECT_THAT(fitted.model->PredictProba(worded, {.first_row = 10}).status().ToString(),
              HasSubstr("row 12"));
}

TEST(Fit, GivesTheSameModelOnAnyNumberOfThreads) {
  for (const synthetic::Law& law : {synthetic::Law(TwoClasses), synthetic::Law(Wave)}) {
    const Table table = TableOf(Generate(1100, 2, law));
    EXPECT_TRUE(Must(Fit(table, "y")).model->Save() ==
                Must(Fit(table, "y", {}, {.threads = 3})).model->Save());
  }
}

TEST(Fit, AChangeOfUnitsChangesTheAnswerOnlyByThatChange) {
  const auto rescaled = [](std::vector<Column> columns) {
    for (double& x : columns[0].numbers) x = (x * 1e-9) + 3e-9;
    for (double& x : columns[1].numbers) x = (x * 1e12) - 5e13;
    for (double& y : columns[2].numbers) y = (y * 1000) + 273;
    return columns;
  };
  const auto ask = [](const std::vector<Column>& training, const std::vector<Column>& fresh) {
    return Must(FitY(training).model->ConditionalDensity(TableOf(fresh),
                                                         {.moments = true, .y = fresh[2].numbers}));
  };
  const DensityAnswer before = ask(Generate(200, 2, Wave), Generate(20, 2, Wave, 2));
  const DensityAnswer after =
      ask(rescaled(Generate(200, 2, Wave)), rescaled(Generate(20, 2, Wave, 2)));
  for (size_t i = 0; i < 20; ++i) {
    EXPECT_NEAR(after.at_y.log_density[i], before.at_y.log_density[i] - std::log(1000), 1e-5);
    EXPECT_NEAR(after.mean[i], (before.mean[i] * 1000) + 273, 1e-2);
  }
}

TEST(Fit, ACountOfTwoEqualsARealRepeat) {
  std::vector<Column> counted = {{"x"}, {"y"}, {"n"}};
  for (int i = 0; i < 12; ++i) {
    counted[0].numbers.push_back(i % 6);
    counted[1].numbers.push_back(i < 6 ? 0 : 1);
    counted[2].numbers.push_back(i < 6 ? 9 - i : i - 3);
  }
  std::vector<Column> repeated = {counted[0], counted[1]};
  for (size_t row = 0; row < 12; ++row) {
    for (size_t j = 0; j < 2; ++j) {
      repeated[j].numbers.insert(repeated[j].numbers.end(),
                                 static_cast<size_t>(counted[2].numbers[row]) - 1,
                                 counted[j].numbers[row]);
    }
  }
  const auto scores = [&](const Fitted& fitted) {
    return Must(fitted.model->LogScores(TableOf(repeated), 0));
  };
  const std::vector<double> twice = scores(FitY(repeated));
  EXPECT_EQ(scores(FitY(counted, {.count = "n"})), twice);
  EXPECT_NE(scores(FitY(counted, {.weight = "n"})), twice);
}

TEST(Fit, ReportsProgressThatNeverFallsAndCanBeCancelled) {
  std::vector<double> fractions;
  const auto listen = [&](double fraction, std::string_view /*stage*/) {
    fractions.push_back(fraction);
    return fractions.size() < 3;
  };
  const auto fitted =
      Fit(TableOf(Generate(5000, 5, Wave)), "y", {}, {.threads = 2, .progress = listen});
  EXPECT_TRUE(absl::IsCancelled(fitted.status())) << fitted.status();
  EXPECT_EQ(fractions.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
}

TEST(Fit, AnExhaustedTimeBudgetStillGivesAModel) {
  for (const synthetic::Law& law : {synthetic::Law(TwoClasses), synthetic::Law(Wave)}) {
    const Fitted fitted = FitY(Generate(1500, 3, law), {.time_budget_seconds = 1e-6});
    EXPECT_THAT(fitted.summary.warnings, testing::Contains(HasSubstr("time budget")));
    const Evaluation fresh = synthetic::Evaluate(*fitted.model, Generate(500, 3, law, 2));
    EXPECT_LT(fresh.scores.log_loss, fresh.baseline.log_loss);
  }
}

TEST(Fit, UsesAFixedLengthScaleAndAmplitudeAsGiven) {
  const FitSummary summary =
      FitY(Generate(60, 2, TwoClasses), {.length_scale = 0.7, .amplitude = 3}).summary;
  EXPECT_NEAR(summary.hyperparameters.at("length_scale"), 0.7, 1e-9);
  EXPECT_NEAR(summary.hyperparameters.at("amplitude"), 3, 1e-9);
}

TEST(Fit, WarnsOnlyWhenThePredictorsSayNothing) {
  const auto coin = [](synthetic::Row /*x*/, Random& random) {
    return std::round(random.Uniform());
  };
  EXPECT_THAT(FitY(Generate(300, 3, coin)).summary.warnings, ElementsAre(HasSubstr("no better")));
  const auto noise = [](synthetic::Row /*x*/, Random& random) { return random.Normal(); };
  EXPECT_THAT(FitY(Generate(300, 3, noise)).summary.warnings, ElementsAre(HasSubstr("no better")));
  EXPECT_THAT(FitY(Generate(300, 3, TwoClasses)).summary.warnings, testing::IsEmpty());
}

TEST(LoadModel, RefusesMembersWhoseWeightsDoNotSumToOne) {
  for (const auto& [task, part] : {std::pair{Task::kClassify, ""}, {Task::kRegress, "law"}}) {
    const Record record =
        FitY(Generate(30, 2, task == Task::kClassify ? TwoClasses : synthetic::Wave),
             {.task = task, .kernel = Kernel::kMatern32})
            .model->Save();
    const auto last_member = [](Record& of) -> Record& { return of.children.at("members").back(); };
    Record outer = record;
    last_member(outer.children.at("stack").front()).doubles.at("weights")[0] = 3e38;
    EXPECT_TRUE(absl::IsDataLoss(LoadModel(outer).status())) << part;

    Record inner = record;
    Record& model = last_member(inner.children.at("stack").front()).children.at("model").front();
    last_member(task == Task::kClassify ? model : model.children.at(part).front())
        .doubles.at("weight") = {3e38};
    EXPECT_TRUE(absl::IsDataLoss(LoadModel(inner).status())) << part;
  }
}

TEST(LoadModel, RefusesNumbersThatAreNotFiniteOrCutShort) {
  const Record whole = FitY(Generate(60, 2, Wave)).model->Save();
  Record damaged = whole;
  size_t refused = 0;
  const std::function<void(Record&)> damage = [&](Record& record) {
    for (auto& [name, values] : record.doubles) {
      if (values.empty()) continue;
      const double last = values.back();
      values.back() = NAN;
      EXPECT_TRUE(absl::IsDataLoss(LoadModel(damaged).status())) << name;
      values.pop_back();
      refused += absl::IsDataLoss(LoadModel(damaged).status()) ? 1 : 0;
      values.push_back(last);
    }
    for (auto& [name, children] : record.children) std::ranges::for_each(children, damage);
  };
  damage(damaged);
  EXPECT_GT(refused, 50);
  EXPECT_TRUE(absl::IsDataLoss(LoadModel({}).status()));
}

}  // namespace
}  // namespace gpserve
