// The guarantee of the option `monotone`, as a property of generated rows.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Must;
using synthetic::Poisson;
using synthetic::TableOf;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

using Columns = std::vector<Column>;
using Outcome = double (*)(double signal, Random& random);

enum Place : uint8_t { kRising, kFalling, kFree, kKind, kShop, kDay };

// The signal ripples along "rising" and steps back along "falling", so that a model which is free
// to follow the data breaks both directions.
Columns Rows(size_t count, Outcome outcome, uint64_t seed) {
  Random random(seed);
  Columns columns = {{"rising"}, {"falling"}, {"free"}, {"kind"}, {"shop"}, {"day"}, {"y"}};
  for (size_t i = 0; i < count; ++i) {
    const double rising = random.Normal();
    const double falling = std::exp(random.Normal());
    const double free = random.Normal();
    const size_t kind = random.Below(3);
    const size_t shop = random.Below(8);
    const auto day = static_cast<double>(random.Below(40));
    const double signal = (rising * (kind == 0 ? 1.5 : 0.6)) + (0.5 * std::sin(4 * rising)) -
                          std::log(falling) + (falling > 2 ? 0.7 : 0) + std::sin(2 * free) +
                          (0.4 * std::sin(static_cast<double>(shop))) + (0.4 * std::sin(day / 5));
    columns[kRising].numbers.push_back(rising);
    // It has blanks, and a far value that is repeated.
    columns[kFalling].numbers.push_back(i % 19 == 0 ? NAN : i % 83 == 1 ? 9999 : falling);
    columns[kFree].numbers.push_back(free);
    columns[kKind].text.emplace_back(1, "abc"[kind]);
    columns[kShop].text.push_back("s" + std::to_string(shop));
    columns[kDay].numbers.push_back(day);
    columns.back().numbers.push_back(outcome(signal, random));
  }
  return columns;
}

double Number(double signal, Random& random) { return signal + (0.4 * random.Normal()); }
double Label(double signal, Random& random) { return signal + random.Normal() > 0.5 ? 1 : 0; }
double Grade(double signal, Random& random) {
  return signal + random.Normal() > 0.5 ? 1 : random.Uniform() < 0.5 ? 0 : 2;
}
double Amount(double signal, Random& random) { return std::exp(Number(signal, random) / 2); }
double Share(double signal, Random& random) { return 1 / (1 + std::exp(-Number(signal, random))); }
double Count(double signal, Random& random) { return Poisson(2 * std::exp(signal / 3), random); }
double Rounded(double signal, Random& random) { return std::round(2 * Number(signal, random)) / 2; }
double Clipped(double signal, Random& random) {
  return std::clamp(Number(signal, random), -1.0, 2.0);
}
double Heaped(double signal, Random& random) {
  return random.Uniform() < 0.2 ? 0.5 : Number(signal, random);
}
double Price(double signal, Random& random) {
  const double price = std::round(20 * std::exp(Number(signal, random) / 4));
  return price > 15 && price < 25 && random.Uniform() < 0.5 ? 20 : price;
}
double ClippedAndHeaped(double signal, Random& random) {
  return std::clamp(Heaped(signal, random), -1.0, 2.0);
}

FitOptions WithDirections(FitOptions options) {
  options.monotone = {{"rising", Direction::kUp}, {"falling", Direction::kDown}};
  return options;
}

// In order, from far below the data to far above them.
std::vector<double> Sweep() {
  std::vector<double> values = {-1e300, -1e9, -1e3, -30, -9,  9,    30,
                                1e3,    9998, 9999, 1e4, 1e9, 1e300};
  for (int k = -25; k <= 25; ++k) values.insert(values.end(), {k / 5.0, (k / 5.0) + 1e-4});
  std::ranges::sort(values);
  return values;
}

// Rows of which some have blanks, unseen categories, far values or later days.
Columns OddRows() {
  Columns rows = Rows(12, Number, /*seed=*/9);
  rows.pop_back();
  rows[kFree].numbers[2] = rows[kFree].numbers[3] = rows[kDay].numbers[4] = NAN;
  rows[kKind].text[3] = rows[kKind].text[5] = rows[kShop].text[6] = "unseen";
  rows[kKind].text[7] = rows[kShop].text[7] = "";
  rows[kRising].numbers[8] = NAN;
  rows[kFree].numbers[9] = 1e6;
  rows[kRising].numbers[10] = -50;
  rows[kDay].numbers[6] = rows[kDay].numbers[11] = 55;
  return rows;
}

// Each of the answers that must follow the directions, for each row.
std::vector<std::vector<double>> Answers(const Model& model, const Table& rows) {
  if (const auto classes = model.PredictProba(rows, {}); classes.ok())
    return {classes->classes[1].probability};
  const DensityAnswer answer = Must(model.ConditionalDensity(
      rows, {.moments = true, .quantiles = {1e-6, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1 - 1e-6}}));
  std::vector<std::vector<double>> answers = {answer.mean};
  for (const auto& quantile : answer.quantiles) answers.push_back(quantile.value);
  return answers;
}

// The largest step against the direction, as one column of one row goes through the sweep.
double WorstTurn(const Model& model, const Columns& rows, size_t row, Place swept) {
  const std::vector<double> sweep = Sweep();
  Columns asked;
  for (const Column& column : rows)
    asked.push_back(column.WithRows(std::vector(sweep.size(), row)));
  asked[swept].numbers = sweep;
  if (swept == kFalling) std::ranges::reverse(asked[swept].numbers);
  double worst = 0;
  for (const std::vector<double>& values : Answers(model, TableOf(asked))) {
    for (size_t k = 1; k < values.size(); ++k) {
      const double turn = (values[k - 1] - values[k]) / (1 + std::abs(values[k]));
      worst = std::isnan(turn) ? INFINITY : std::max(worst, turn);
    }
  }
  return worst;
}

void ExpectTheGuarantee(const Model& model) {
  const Columns rows = OddRows();
  for (size_t row = 0; row < rows.front().size(); ++row) {
    for (const Place swept : {kRising, kFalling})
      EXPECT_LT(WorstTurn(model, rows, row, swept), 1e-9) << rows[swept].name << ", row " << row;
  }
}

struct Case {
  std::string name;
  Outcome outcome;
  FitOptions options = {};
  size_t masses = 0;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

std::vector<Case> Cases() {
  constexpr Task kRegress = Task::kRegress;
  return {
      {"TwoClasses", Label, {.updatable = true}},
      {"NamedClass", Grade, {.task = Task::kClassify, .monotone_label = "1"}},
      {"ClassesInGroups", Label, {.group = "shop"}},
      {"ClassesInTime", Label, {.time = "day"}},
      {"Density", Number, {.updatable = true}},
      {"Amounts", Amount},
      {"Bounded", Share, {.lower_bound = 0, .upper_bound = 1}},
      {"Counts", Count},
      {"Rounded", Rounded},
      {"MassesAtTheEnds", Clipped, {}, 2},
      {"MassInTheMiddle", Heaped, {}, 1},
      {"MassAmidRoundedValues", Price, {}, 1},
      {"MassesEverywhere", ClippedAndHeaped, {}, 3},
      {"Groups", Number, {.group = "shop"}},
      {"Panel", Amount, {.time = "day", .group = "shop"}},
      {"Regression", Number, {.task = kRegress, .updatable = true}},
      {"BoundedRegression", Share, {.task = kRegress, .lower_bound = 0, .upper_bound = 1}},
      {"RegressionInTime", Number, {.task = kRegress, .time = "day"}},
  };
}

class Guarantee : public testing::TestWithParam<Case> {};

TEST_P(Guarantee, HoldsAndIsNotEmpty) {
  const Case& own = GetParam();
  FitOptions options = WithDirections(own.options);
  options.effort = Effort::kLow;
  const Fitted fitted = FitY(Rows(400, own.outcome, /*seed=*/1), options);
  EXPECT_EQ(fitted.summary.masses.size(), own.masses);
  const auto loaded = Must(LoadModel(fitted.model->Save()));
  EXPECT_EQ(loaded->Save(), fitted.model->Save());
  EXPECT_EQ(Answers(*loaded, TableOf(OddRows())), Answers(*fitted.model, TableOf(OddRows())));
  ExpectTheGuarantee(*loaded);
  // A constant would keep it too.
  const Evaluation fresh = synthetic::Evaluate(*loaded, Rows(300, own.outcome, /*seed=*/2));
  EXPECT_LT(fresh.scores.log_loss, fresh.baseline.log_loss - 0.1);
  if (options.time.empty() && options.group.empty()) {
    EXPECT_NEAR(fitted.summary.held_out_loss, fresh.scores.log_loss, 0.2);
  }
  if (!options.updatable) return;
  ExpectTheGuarantee(
      *Must(Update(*loaded, TableOf(Rows(50, own.outcome, /*seed=*/3)), options)).model);
}

INSTANTIATE_TEST_SUITE_P(Monotone, Guarantee, testing::ValuesIn(Cases()),
                         testing::PrintToStringParamName());

TEST(Monotone, AFreeModelFailsTheSameCheck) {
  const Fitted fitted = FitY(Rows(400, Number, 1), {.task = Task::kRegress});
  EXPECT_GT(WorstTurn(*fitted.model, OddRows(), 1, kRising), 0.01);
}

TEST(Monotone, TreesKeepItToo) {
  const auto steps = [](synthetic::Row x, Random& random) {
    return (x[0] > 0.2 && x[1] < 0 && x[2] > -0.3 ? 2 : 0) + (0.3 * std::sin(9 * x[0])) +
           (0.1 * random.Normal());
  };
  Columns columns = synthetic::Generate(600, 3, steps);
  Columns rows = OddRows();
  for (const Place place : {kRising, kFalling, kFree}) columns[place].name = rows[place].name;
  const Fitted fitted = FitY(columns, WithDirections({.task = Task::kRegress}));
  EXPECT_TRUE(fitted.summary.hyperparameters.contains("monotone.trees"));
  ExpectTheGuarantee(*fitted.model);
}

// Each effect levels off as the other grows.
TEST(Monotone, ASecondLayerKeepsItToo) {
  const auto levelling = [](synthetic::Row x, Random& random) {
    return std::tanh(4 * (x[0] - x[1] + x[2])) + (0.1 * random.Normal());
  };
  Columns columns = synthetic::Generate(400, 3, levelling);
  Columns fresh = synthetic::Generate(400, 3, levelling, /*seed=*/2);
  const Columns rows = OddRows();
  for (const Place place : {kRising, kFalling, kFree})
    columns[place].name = fresh[place].name = rows[place].name;
  const Fitted fitted = FitY(columns, WithDirections({.task = Task::kRegress}));
  const auto loaded = Must(LoadModel(fitted.model->Save()));
  const Record record = loaded->Save();
  const auto last = [](const Record& parent, const char* name) -> const Record& {
    return parent.children.at(name).back();
  };
  const Record& law = last(last(last(last(record, "stack"), "members"), "model"), "law");
  EXPECT_TRUE(last(law, "score").children.contains("second"));
  EXPECT_LT(synthetic::Evaluate(*loaded, fresh).scores.log_loss, synthetic::NormalLoss(0.23));
  ExpectTheGuarantee(*loaded);
}

// Dear shops sell more, though each sells less as its own price rises.
TEST(Monotone, LearnsTheEffectWithinGroups) {
  const auto law = [](synthetic::Row x, Random& random) {
    return (4 * std::round(5 * x[1])) - x[0] + (0.2 * random.Normal());
  };
  Columns columns = synthetic::Generate(300, 2, law);
  for (size_t i = 0; double& shop : columns[1].numbers)
    columns[0].numbers[i++] += shop = std::round(5 * shop);
  const Fitted fitted = FitY(
      columns, {.task = Task::kRegress, .group = "x2", .monotone = {{"x1", Direction::kDown}}});
  const std::vector<double> means =
      Answers(*fitted.model, TableOf({{"x1", {-0.5, 0.5}}, {"x2", {0, 0}}})).front();
  EXPECT_NEAR(means[0] - means[1], 1, 0.2);
  EXPECT_THAT(fitted.summary.warnings, Not(Contains(HasSubstr("contradict"))));
}

TEST(Monotone, AColumnOfYearsIsNotTakenAsTheTime) {
  Columns columns = Rows(200, Number, 1);
  for (double& year : columns[kRising].numbers) year = std::round(2000 + (3 * year));
  EXPECT_NE(FitY(columns, WithDirections({.task = Task::kRegress})).summary.time_column, "rising");
}

TEST(Monotone, WarnsOfAContradictionAlone) {
  for (const Outcome outcome : {Label, Count}) {
    const FitOptions options{
        .effort = Effort::kLow,
        .monotone = {{"rising", Direction::kDown}, {"falling", Direction::kDown}}};
    EXPECT_THAT(
        FitY(Rows(400, outcome, 1), options).summary.warnings,
        AllOf(Contains(HasSubstr("contradict that the effect of \"rising\" only goes down")),
              Not(Contains(HasSubstr("\"falling\"")))));
  }
}

TEST(Monotone, WarnsOfAColumnWithoutEffect) {
  Columns columns = Rows(60, Label, 1);
  std::ranges::fill(columns[kRising].numbers, 3);
  EXPECT_THAT(FitY(columns, {.monotone = {{"rising", Direction::kUp}}}).summary.warnings,
              Contains(HasSubstr("\"rising\" has no effect, because it is constant")));
}

std::string Refusal(Outcome outcome, const FitOptions& options) {
  const absl::Status status = Fit(TableOf(Rows(60, outcome, 1)), "y", options).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

TEST(Monotone, ABadColumnOrDirectionIsToldWhatIsAllowed) {
  const auto of = [](const std::string& name, FitOptions options = {}) {
    options.monotone = {{name, Direction::kUp}};
    return Refusal(Number, options);
  };
  EXPECT_THAT(of("rissing"), AllOf(HasSubstr("lacks it"), HasSubstr("\"rising\", \"falling\"")));
  EXPECT_THAT(of("kind"), HasSubstr("it is categorical; only a numeric predictor can be monotone"));
  EXPECT_THAT(of("y"), HasSubstr("it is the target"));
  EXPECT_THAT(of("day", {.time = "day"}), HasSubstr("it holds the times"));
  EXPECT_THAT(of("day", {.group = "day"}), HasSubstr("it holds the groups"));
  EXPECT_THAT(of("day", {.periodic = {{"day", 7}}}), HasSubstr("only a numeric predictor"));
  EXPECT_THAT(of("day", {.ignore = {"day"}}), HasSubstr("ignores it"));
  EXPECT_THAT(Refusal(Number, {.monotone = {{"rising", Direction{}}}}), HasSubstr("up or down"));
}

TEST(Monotone, ABadLabelIsToldWhatIsAllowed) {
  EXPECT_THAT(Refusal(Grade, WithDirections({.task = Task::kClassify})),
              HasSubstr(R"(needs a monotone label; give one of "0", "1", "2")"));
  EXPECT_THAT(Refusal(Label, WithDirections({.monotone_label = "7"})),
              HasSubstr(R"("7" is no class; give one of "0", "1")"));
  EXPECT_THAT(Refusal(Number, WithDirections({.monotone_label = "1"})), HasSubstr("classify"));
  EXPECT_THAT(Refusal(Label, {.monotone_label = "1"}), HasSubstr("needs a monotone column"));
}

TEST(Monotone, RefusesWhatCouldTurnAnEffect) {
  EXPECT_THAT(Refusal(Label, WithDirections({.inference = Inference::kMcmc})),
              HasSubstr("leave those out"));
  Columns exposed = Rows(60, Count, 1);
  for (double& day : exposed[kDay].numbers) ++day;
  EXPECT_THAT(Fit(TableOf(exposed), "y", WithDirections({.exposure = "day"})).status().message(),
              HasSubstr("exposure"));

  const Table numbers = TableOf(Rows(100, Number, 2));
  const Fitted regression = FitY(Rows(100, Number, 1), WithDirections({.task = Task::kRegress}));
  EXPECT_THAT(regression.model->Calibrate(numbers).status().message(), HasSubstr("monotone"));
  EXPECT_THAT(regression.model->Suggest(numbers, {}).status().message(), HasSubstr("monotone"));
  EXPECT_THAT(regression.model->ConditionalDensity(numbers, {.latent = true}).status().message(),
              HasSubstr("monotone"));
  const Fitted grades =
      FitY(Rows(100, Grade, 1), WithDirections({.task = Task::kClassify, .monotone_label = "1"}));
  EXPECT_THAT(grades.model->Calibrate(TableOf(Rows(100, Grade, 2))).status().message(),
              HasSubstr("monotone"));
}

TEST(Monotone, TheFirstOfTwoClassesMayBeNamed) {
  const Fitted fitted = FitY(
      Rows(200, Label, 1), {.monotone = {{"rising", Direction::kDown}, {"falling", Direction::kUp}},
                            .monotone_label = "0"});
  EXPECT_LT(fitted.summary.held_out_loss, fitted.summary.baseline_loss - 0.1);
  ExpectTheGuarantee(*fitted.model);

  // Not even labels that say the opposite can turn it by calibrating.
  Columns opposite = Rows(300, Label, 2);
  for (double& label : opposite.back().numbers) label = 1 - label;
  ExpectTheGuarantee(*Must(LoadModel(Must(fitted.model->Calibrate(TableOf(opposite))).record)));
}

}  // namespace
}  // namespace gpserve
