// Models of several targets, and events.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ostream>

#include "core/math/special.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::TableOf;
using testing::HasSubstr;

// The target a is 2x plus a standard normal error, on which b depends.
struct JointLaw {
  std::string name;
  double (*b)(double x, double error, Random& random);
  double loss;             // the least that b can have, given x and a
  double shortfall = 0.1;  // that a fit to 800 rows may have

  std::vector<Column> Rows(size_t count, uint64_t seed) const {
    std::vector<Column> columns = {{"x"}, {"a"}, {"b"}};
    Random random(seed);
    while (columns[0].size() < count) {
      const double x = (2 * random.Uniform()) - 1;
      const double error = random.Normal();
      columns[0].numbers.push_back(x);
      columns[1].numbers.push_back((2 * x) + error);
      columns[2].numbers.push_back(b(x, error, random));
    }
    return columns;
  }
};

void PrintTo(const JointLaw& law, std::ostream* out) { *out << law.name; }

const JointLaw kLinear{
    "Linear", [](double x, double e, Random& r) { return x + (0.8 * e) + (0.6 * r.Normal()); },
    NormalLoss(0.6)};
const JointLaw kCurved{
    "Curved", [](double x, double e, Random& r) { return x + (e * e) + (0.5 * r.Normal()); },
    NormalLoss(0.5)};
const JointLaw kTwoModes{"TwoModes",
                         [](double /*x*/, double e, Random& r) {
                           return e + (r.Uniform() < 0.5 ? -1.5 : 1.5) + (0.4 * r.Normal());
                         },
                         NormalLoss(0.4) + std::log(2), 0.15};
// With a uniform probability, the entropy of a class averages half a nat.
const JointLaw kClasses{
    "Classes", [](double /*x*/, double e, Random& r) { return e + r.Normal() > 0 ? 1.0 : 0.0; },
    0.5};

Fitted FitAB(const JointLaw& law, size_t rows, const FitOptions& options = {}) {
  return Must(FitJoint(TableOf(law.Rows(rows, 1)), {"a", "b"}, options));
}

double MeanOf(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

class JointContract : public testing::TestWithParam<JointLaw> {};

TEST_P(JointContract, Holds) {
  const Fitted fitted = FitAB(GetParam(), 800);
  const auto loaded = Must(LoadModel(fitted.model->Save()));
  EXPECT_EQ(loaded->Save(), fitted.model->Save());
  const double loss = synthetic::Evaluate(*loaded, GetParam().Rows(4000, 2)).scores.log_loss;
  EXPECT_NEAR(loss, NormalLoss(1) + GetParam().loss, GetParam().shortfall);
  EXPECT_NEAR(fitted.summary.held_out_loss, loss, 0.15);

  std::vector<Column> columns = GetParam().Rows(70, 3);
  columns[0].numbers[3] = NAN;
  const Table rows = TableOf(columns);
  for (const std::vector<std::string>& given : {std::vector<std::string>(), {"a"}, {"b"}}) {
    DensityQuery query{
        .samples = 2, .seed = 5, .y_from_table = true, .given = given, .event = "a > 0 & b != 1"};
    const DensityAnswer all = Must(fitted.model->ConditionalDensity(rows, query));
    ASSERT_EQ(all.targets.size(), 2 - given.size());
    for (const size_t row : {0, 3, 69}) {
      query.first_row = row;
      const DensityAnswer one = Must(loaded->ConditionalDensity(rows.WithRows({row}), query));
      EXPECT_NEAR(one.log_density[0], all.log_density[row], 1e-5);
      EXPECT_NEAR(one.event_probability[0], all.event_probability[row], 1e-6);
      const DensityAnswer& last = one.targets.back().density;
      EXPECT_NEAR(last.samples[0][1], all.targets.back().density.samples[row][1], 1e-5);
      if (!given.empty()) {
        EXPECT_NEAR(last.at_y.log_density[0], one.log_density[0], 1e-5);
      }
    }
  }

  const DensityAnswer at = Must(loaded->ConditionalDensity(
      TableOf({{"x", {0.1}}}), {.samples = 20'000, .event = "a > 0.5 & b != 1 | a < -1"}));
  double share = 0;
  for (size_t k = 0; const double a : at.targets[0].density.samples[0]) {
    const double b = at.targets[1].density.samples[0][k++];
    share += (a > 0.5 && b != 1) || a < -1 ? 1 / 20'000.0 : 0;
  }
  EXPECT_NEAR(at.event_probability[0], share, 0.012);
}

INSTANTIATE_TEST_SUITE_P(Laws, JointContract,
                         testing::Values(kLinear, kCurved, kTwoModes, kClasses),
                         testing::PrintToStringParamName());

const Model& LinearModel() {
  static const Fitted kFitted = FitAB(kLinear, 600, {.task = Task::kRegress, .updatable = true});
  return *kFitted.model;
}

// At x = 0, a and b are standard normals with a correlation of 0.8.
TEST(SeveralTargets, AgreeWithTheBivariateNormalInBothDirections) {
  const Table row = TableOf({{"x", {0}}, {"a", {1}}, {"b", {1}}});
  for (const char* given : {"a", "b"}) {
    const DensityAnswer answer = Must(LinearModel().ConditionalDensity(row, {.moments = true,
                                                                             .quantiles = {0.9},
                                                                             .samples = 4000,
                                                                             .y_from_table = true,
                                                                             .given = {given}}));
    const DensityAnswer& other = answer.targets[0].density;
    EXPECT_NEAR(other.mean[0], 0.8, 0.1);
    EXPECT_NEAR(other.sd[0], 0.6, 0.06);
    EXPECT_NEAR(other.quantiles[0].value[0], 0.8 + (0.6 * 1.2816), 0.15);
    EXPECT_NEAR(other.at_y.cdf[0], NormalCdf(0.2 / 0.6), 0.06);
    EXPECT_NEAR(answer.log_density[0], NormalLogPdf(0.2 / 0.6) - std::log(0.6), 0.12);
    EXPECT_NEAR(MeanOf(other.samples[0]), other.mean[0], 0.04);
  }
  const DensityAnswer both = Must(LinearModel().ConditionalDensity(row, {.event = "a>0 & b>0"}));
  EXPECT_NEAR(both.event_probability[0], 0.25 + (std::asin(0.8) / (2 * std::numbers::pi)), 0.04);
}

TEST(SeveralTargets, FindAnEarlierTargetThatALaterOneAllButFixes) {
  const JointLaw close{
      "Close",
      [](double x, double e, Random& r) { return (4 * x) + (2 * e) + (0.001 * r.Normal()); }, 0};
  const Fitted fitted = FitAB(close, 120, {.effort = Effort::kLow});
  const std::vector<Column> rows = close.Rows(10, 2);
  const DensityAnswer a =
      Must(fitted.model->ConditionalDensity(TableOf(rows), {.given = {"b"}})).targets[0].density;
  EXPECT_THAT(a.mean, testing::Pointwise(testing::DoubleNear(0.01), rows[1].numbers));
  EXPECT_THAT(a.sd, testing::Each(testing::AllOf(testing::Gt(1e-4), testing::Lt(0.1))));
}

TEST(SeveralTargets, EachIsAnsweredAsItWouldBeAlone) {
  const Fitted alone =
      Must(Fit(TableOf(kLinear.Rows(600, 1)), "b", {.task = Task::kRegress, .ignore = {"a"}}));
  const Table rows = TableOf(kLinear.Rows(20, 2));
  EXPECT_EQ(Must(LinearModel().ConditionalDensity(rows, {})).targets[1].density.mean,
            Must(alone.model->ConditionalDensity(rows, {})).mean);
  EXPECT_EQ(Must(LinearModel().Explain(rows, {})).targets[1].effects,
            Must(alone.model->Explain(rows, {})).effects);
}

TEST(SeveralTargets, LearnFromRowsThatLackSomeAndScoreOnlyWholeOnes) {
  std::vector<Column> more = kLinear.Rows(100, 4);
  std::fill_n(more[1].numbers.begin(), 30, NAN);
  const Fitted updated = Must(Update(LinearModel(), TableOf(more), {.task = Task::kRegress}));
  EXPECT_EQ(updated.summary.targets[0].rows, 670);
  EXPECT_EQ(updated.summary.targets[1].rows, 700);
  const Evaluation scores = synthetic::Evaluate(*updated.model, more);
  EXPECT_EQ(scores.rows, 70);
  EXPECT_EQ(scores.dropped_rows, 30);
  EXPECT_LT(scores.scores.log_loss,
            scores.targets[0].scores.log_loss + scores.targets[1].scores.log_loss - 0.3);
}

TEST(SeveralTargets, RecallRowsThatAreRepeated) {
  const std::vector<Column> distinct = kLinear.Rows(150, 1);
  Table rows = TableOf(distinct);
  ASSERT_TRUE(rows.Append(TableOf(kLinear.Rows(100, 1))).ok());
  const Fitted fitted = Must(FitJoint(rows, {"a", "b"}));
  const Evaluation again = synthetic::Evaluate(*fitted.model, distinct);
  EXPECT_LT(again.scores.log_loss,
            again.targets[0].scores.log_loss + again.targets[1].scores.log_loss + 0.5);
  EXPECT_LT(again.scores.log_loss, 0);
}

TEST(SeveralTargets, SayWhatIsWrong) {
  const auto of_fit = [](const std::vector<std::string>& targets, const FitOptions& options = {}) {
    return std::string(FitJoint(TableOf(kLinear.Rows(20, 1)), targets, options).status().message());
  };
  EXPECT_THAT(of_fit({"a", "A"}), HasSubstr("a target twice"));
  EXPECT_THAT(of_fit({"a", "c"}), HasSubstr("no such column"));
  EXPECT_THAT(of_fit(std::vector<std::string>(9, "a")), HasSubstr("over the limit of 8"));
  EXPECT_THAT(of_fit({"a", "b"}, {.censored = "x"}), HasSubstr("only for one target"));

  const auto of_question = [](const DensityQuery& query) {
    const Table rows = TableOf({{"x", {0, 0}}, {"a", {1, NAN}}, {"b", {1, 1}}});
    return std::string(LinearModel().ConditionalDensity(rows, query).status().message());
  };
  EXPECT_THAT(of_question({.given = {"x"}}), HasSubstr(R"(no target "x"; it has "a", "b")"));
  EXPECT_THAT(of_question({.given = {"a"}}), HasSubstr("row 2: this target is given"));
  EXPECT_THAT(of_question({.given = {"b", "a"}}), HasSubstr("every target is given"));
  EXPECT_THAT(of_question({.grid_points = 9}), HasSubstr("one target"));
  EXPECT_THAT(of_question({.event = "a > high"}), HasSubstr("give a number"));
  for (const char* event :
       {"a", "a >", "> 1", "a => 1", "a > 1 &", "a > 1 b < 2", R"("a > 1)", " "})
    EXPECT_THAT(of_question({.event = event}), HasSubstr("is not a condition")) << event;
}

TEST(SeveralTargets, RefuseARecordWhoseLinksDoNotAgree) {
  for (void (*damage)(std::vector<Record>&) : std::initializer_list<void (*)(std::vector<Record>&)>{
           [](std::vector<Record>& links) { links.pop_back(); },
           [](std::vector<Record>& links) { std::swap(links[0], links[1]); },
           [](std::vector<Record>& links) { links[1] = links[0]; },
           [](std::vector<Record>& links) { links[1].floats["runs"].pop_back(); },
           [](std::vector<Record>& links) {
             links[1].children["conditional"] = links[0].children["alone"];
           }}) {
    Record record = LinearModel().Save();
    damage(record.children["links"]);
    EXPECT_TRUE(absl::IsDataLoss(LoadModel(record).status()));
  }
}

TEST(Event, TellsLessFromAtMostForACount) {
  const auto counts = [](synthetic::Row x, Random& random) {
    return synthetic::Poisson(std::exp(1 + x[0]), random);
  };
  const Fitted fitted = synthetic::FitY(synthetic::Generate(200, 1, counts));
  const Table row = TableOf({{"x1", {0}}});
  const auto chance = [&](const char* event) {
    return Must(fitted.model->ConditionalDensity(row, {.event = event})).event_probability[0];
  };
  const std::vector<double> cdf =
      Must(fitted.model->ConditionalDensity(row, {.grid = {2, 3}})).curves[0].cdf;
  EXPECT_NEAR(chance("y < 3"), cdf[0], 1e-12);
  EXPECT_NEAR(chance("y < 2.7"), cdf[0], 1e-12);
  EXPECT_NEAR(chance("Y <= 3"), cdf[1], 1e-12);
  EXPECT_NEAR(chance("y = 3"), cdf[1] - cdf[0], 1e-12);
  EXPECT_NEAR(chance("y < 3 | y > 3"), 1 - (cdf[1] - cdf[0]), 1e-12);
  EXPECT_EQ(chance("y < 2 & y > 3"), 0);
}

TEST(Event, AddsUpTheProbabilitiesOfClasses) {
  const Fitted fitted = synthetic::FitY(synthetic::Generate(90, 2, synthetic::ThreeClasses),
                                        {.task = Task::kClassify});
  const Table row = TableOf({{"x1", {0.1}}, {"x2", {0}}});
  const ClassAnswer answer =
      Must(fitted.model->PredictProba(row, {.event = R"(y = 0 | "y" == "2")"}));
  EXPECT_NEAR(answer.event_probability[0], 1 - answer.classes[1].probability[0], 1e-9);
  EXPECT_THAT(fitted.model->PredictProba(row, {.event = "y > 0"}).status().ToString(),
              HasSubstr("no order"));
  EXPECT_THAT(fitted.model->PredictProba(row, {.event = "y = 7"}).status().ToString(),
              HasSubstr("no class"));
}

}  // namespace
}  // namespace gpserve
