// What every kind of model promises.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>
#include <set>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;

constexpr size_t kAskedRows = 70;  // more than one block

struct Kind {
  std::string name;
  synthetic::Law law;
  size_t predictors = 2;
  FitOptions options = {};
  size_t rows = 100;
  // Makes the second predictor into the column that the options name.
  void (*recast)(double& x2, double& y) = nullptr;

  std::vector<Column> Rows(size_t count, uint64_t seed) const {
    std::vector<Column> columns = Generate(count, predictors, law, seed);
    for (size_t i = 0; recast != nullptr && i < count; ++i)
      recast(columns[1].numbers[i], columns.back().numbers[i]);
    return columns;
  }
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; }

double Counts(Row x, Random& random) {
  return std::round(std::exp(1.5 + x[0] + (0.3 * random.Normal())));
}
double OftenZero(Row x, Random& random) { return std::max(x[0] + (0.5 * random.Normal()), 0.0); }
double OftenThree(Row x, Random& random) {
  const double y = 3 + (2 * x[0]) + (0.5 * random.Normal());
  return std::abs(y - 3) < 0.5 && random.Uniform() < 0.6 ? 3 : y;
}
double Share(Row x, Random& random) { return 1 / (1 + std::exp(-(2 * x[0]) - random.Normal())); }

double Steps(Row x, Random& random) { return synthetic::Rules(x) + (0.1 * random.Normal()); }
double StepClasses(Row x, Random& random) {
  return std::clamp(std::round(Steps(x, random)), 0.0, 2.0);
}

double LevelOfGroup(double x2) { return 0.5 * std::sin(40 * std::round(8 * x2)); }
void ToGroup(double& x2, double& /*y*/) { x2 = std::round(8 * x2); }
void ToExposure(double& x2, double& /*y*/) { x2 = std::exp(x2); }
void ToCensoring(double& x2, double& y) {
  const double watched = 3 * std::exp(x2);
  x2 = y > watched ? 1 : 0;
  y = std::min(y, watched);
}

double Grouped(Row x, Random& random) {
  return (2 * x[0]) + LevelOfGroup(x[1]) + (0.3 * random.Normal());
}
double GroupedClasses(Row x, Random& random) {
  return std::clamp(std::round(Grouped(x, random)), -1.0, 1.0);
}
double Seasonal(Row x, Random& random) {
  return x[0] + x[1] + std::sin(30 * x[1]) + (0.2 * random.Normal());
}
double SeasonalClasses(Row x, Random& random) {
  return Seasonal(x, random) + x[0] + random.Normal() > 0 ? 1 : 0;
}
double Claims(Row x, Random& random) {
  return synthetic::Poisson(std::exp((1.5 * x[0]) + x[1]), random);
}
double Losses(Row x, Random& random) { return Claims(x, random) * std::exp(0.3 * random.Normal()); }
double Duration(Row x, Random& random) { return std::exp((1.5 * x[0]) + (0.5 * random.Normal())); }

std::vector<Kind> SmallKinds() {
  using synthetic::Branches, synthetic::ThreeClasses, synthetic::TwoBumps, synthetic::TwoClasses,
      synthetic::Wave;
  constexpr Task kClassify = Task::kClassify;
  constexpr Inference kLaplace = Inference::kLaplace;
  constexpr Inference kMcmc = Inference::kMcmc;
  return {
      {"ProbitEp", TwoClasses},
      {"ProbitLaplace", TwoClasses, 2, {.inference = kLaplace}},
      {"ProbitMcmc", TwoClasses, 2, {.inference = kMcmc}},
      {"LogitEp", TwoClasses, 2, {.link = Link::kLogit}},
      {"LogitLaplace", TwoClasses, 2, {.inference = kLaplace, .link = Link::kLogit}},
      {"LogitMcmc", TwoClasses, 2, {.inference = kMcmc, .link = Link::kLogit}},
      {"ClassQuadrature", TwoClasses, 2, {.kernel = Kernel::kSe, .hyper = Hyper::kQuadrature}},
      {"SoftmaxEp", ThreeClasses, 2, {.task = kClassify}},
      {"SoftmaxLaplace", ThreeClasses, 2, {.task = kClassify, .inference = kLaplace}},
      {"SoftmaxMcmc", ThreeClasses, 2, {.task = kClassify, .inference = kMcmc}},
      {"TreesSoftmax", StepClasses, 4, {.task = kClassify}, 300},
      {"TreesDensity", Steps, 4, {}, 400},
      {"TreesRegression", Steps, 4, {.task = Task::kRegress}, 300},
      {"Groups", Grouped, 2, {.group = "x2"}, 200, ToGroup},
      {"GroupsSoftmax", GroupedClasses, 2, {.task = kClassify, .group = "x2"}, 200, ToGroup},
      {"GroupsRegression", Grouped, 2, {.task = Task::kRegress, .group = "x2"}, 200, ToGroup},
      {"Time", Seasonal, 2, {.time = "x2"}, 300},
      {"TimeProbit", SeasonalClasses, 2, {.time = "x2"}, 400},
      {"ExposedCounts", Claims, 2, {.exposure = "x2"}, 200, ToExposure},
      {"ExposedAmounts", Losses, 2, {.exposure = "x2"}, 200, ToExposure},
      {"Censored", Duration, 2, {.censored = "x2"}, 200, ToCensoring},
      {"MonotoneClasses", SeasonalClasses, 2, {.monotone = {{"x1", Direction::kUp}}}, 300},
      {"MonotonePointMass", OftenZero, 2, {.monotone = {{"x1", Direction::kUp}}}},
      {"MonotoneHeap", OftenThree, 2, {.monotone = {{"x1", Direction::kUp}}}, 200},
      {"MonotoneCounts", Counts, 2, {.monotone = {{"x1", Direction::kUp}}}},
      {"MonotoneRegression",
       Grouped,
       2,
       {.task = Task::kRegress, .group = "x2", .monotone = {{"x1", Direction::kUp}}},
       200,
       ToGroup},
      {"Unimodal", Wave},
      {"Bimodal", Branches},
      {"Counts", Counts},
      {"PointMass", OftenZero},
      {"Bounded", Share, 2, {.lower_bound = 0, .upper_bound = 1}},
      {"DensityQuadrature", Branches, 2, {.hyper = Hyper::kQuadrature}},
      {"DensityMcmc", Branches, 1, {.inference = kMcmc, .form = Form::kCompact}},
      {"CompactOnCdfInputs", Branches, 2, {.inputs = Inputs::kCdf, .form = Form::kCompact}},
      {"DirectUniform",
       Wave,
       2,
       {.kernel = Kernel::kMatern12, .form = Form::kDirect, .base = Base::kUniform}},
      {"StretchedNormal", Wave, 2, {.base = Base::kNormal, .base_location = 0, .base_scale = 1}},
      {"RegressionBase", Wave, 2, {.kernel = Kernel::kMatern32, .base = Base::kRegression}},
      {"Plain", TwoBumps, 0},
      {"PlainMcmc", TwoBumps, 0, {.inference = kMcmc}},
      {"PlainMonotone",
       TwoBumps,
       0,
       {.kernel = Kernel::kMatern52,
        .form = Form::kDirect,
        .base = Base::kNormal,
        .tails = Tails::kMonotone}},
      {"Latent", Branches, 1, {.family = Family::kLatent}},
      {"PlainLatent", TwoBumps, 0, {.family = Family::kLatent}},
      {"Regression", Wave, 2, {.task = Task::kRegress}},
      {"BoundedRegression", Share, 2, {.task = Task::kRegress, .lower_bound = 0, .upper_bound = 1}},
      {"LinearRegression",
       Wave,
       2,
       {.task = Task::kRegress, .hyper = Hyper::kQuadrature, .mean = Mean::kLinear}},
  };
}

// The small kinds are exact. With more rows they go through anchors, and with more than are held,
// the rest are streamed.
std::vector<Kind> KindsWith(size_t rows) {
  std::vector<Kind> kinds = SmallKinds();
  std::erase_if(kinds, [](const Kind& kind) {
    return !std::set<std::string>{"ProbitEp",   "LogitLaplace", "SoftmaxEp",     "Unimodal",
                                  "Bimodal",    "Counts",       "PointMass",     "Plain",
                                  "Regression", "Groups",       "ExposedCounts", "Censored"}
                .contains(kind.name);
  });
  for (Kind& kind : kinds) kind.rows = rows;
  return kinds;
}

class Contract : public testing::TestWithParam<Kind> {
 protected:
  void SetUp() override {
    fitted_ = synthetic::FitY(GetParam().Rows(GetParam().rows, /*seed=*/1), GetParam().options);
    loaded_ = Must(LoadModel(fitted_.model->Save()));
    columns_ = GetParam().Rows(kAskedRows, /*seed=*/2);
    // One row has a gap, which takes another path.
    if (GetParam().predictors > 0) columns_.front().numbers[3] = NAN;
  }

  Table OneRow(size_t row) const {
    std::vector<Column> one;
    one.reserve(columns_.size());
    for (const Column& column : columns_) one.push_back({column.name, {column.numbers[row]}});
    std::ranges::reverse(one);
    return TableOf(one);
  }

  DensityAnswer Ask(size_t row, const DensityQuery& query) const {
    return Must(fitted_.model->ConditionalDensity(OneRow(row), query));
  }

  void CheckClassifier() const;
  void CheckBatch() const;
  void CheckIntegral(size_t row) const;
  void CheckQuantilesAndSamples(size_t row) const;

  Fitted fitted_;
  std::shared_ptr<const Model> loaded_;
  std::vector<Column> columns_;
};

void Contract::CheckClassifier() const {
  const ClassAnswer answer = Must(fitted_.model->PredictProba(TableOf(columns_), {.band = 0.9}));
  const ClassAnswer reloaded = Must(loaded_->PredictProba(TableOf(columns_), {}));
  EXPECT_EQ(answer.novelty, reloaded.novelty);
  for (size_t row = 0; row < kAskedRows; ++row) {
    const ClassAnswer alone = Must(fitted_.model->PredictProba(OneRow(row), {}));
    double total = 0;
    for (size_t c = 0; c < answer.classes.size(); ++c) {
      const ClassProbabilities& of_class = answer.classes[c];
      total += of_class.probability[row];
      EXPECT_EQ(of_class.log_probability[row], reloaded.classes[c].log_probability[row]);
      EXPECT_NEAR(of_class.log_probability[row], alone.classes[c].log_probability[0], 1e-9);
      EXPECT_LT(of_class.low[row], of_class.high[row]);
      EXPECT_LE(of_class.probability[row],
                answer.classes[answer.most_probable[row]].probability[row]);
    }
    EXPECT_NEAR(total, 1, 1e-9);
  }
}

void Contract::CheckBatch() const {
  const DensityQuery query{.moments = true,
                           .quantiles = {0.1},
                           .y = columns_.back().numbers,
                           .samples = 2,
                           .novelty = true};
  const DensityAnswer answer = Must(fitted_.model->ConditionalDensity(TableOf(columns_), query));
  const DensityAnswer reloaded = Must(loaded_->ConditionalDensity(TableOf(columns_), query));
  EXPECT_EQ(answer.at_y.log_density, reloaded.at_y.log_density);
  EXPECT_EQ(answer.sd, reloaded.sd);
  EXPECT_EQ(answer.samples, reloaded.samples);
  EXPECT_EQ(answer.novelty, reloaded.novelty);
  for (size_t row = 0; row < kAskedRows; ++row) {
    const DensityAnswer alone = Ask(row, {.y = {query.y[row]}, .samples = 2, .first_row = row});
    EXPECT_NEAR(alone.at_y.log_density[0], answer.at_y.log_density[row], 1e-5);
    EXPECT_NEAR(alone.samples[0][1], answer.samples[row][1], 1e-5);
  }

  Totals totals(*loaded_, {.samples = 2});
  ASSERT_TRUE(totals.Add(TableOf(columns_)).ok());
  double total = 0;
  for (const std::vector<double>& samples : answer.samples) total += samples[1];
  EXPECT_NEAR(Must(totals.Result()).totals.samples[0][1], total, 1e-5 * kAskedRows);
}

void Contract::CheckIntegral(size_t row) const {
  const DensityAnswer answer = Ask(row, {.grid_points = 4000});
  const DensityValues& curve = answer.curves[0];
  double total = 0;
  for (const PointMass& mass : answer.masses) total += mass.probability[0];
  for (size_t j = 1; j < curve.y.size(); ++j) {
    total += (curve.density[j - 1] + curve.density[j]) * (curve.y[j] - curve.y[j - 1]) / 2;
    ASSERT_LE(curve.cdf[j - 1], curve.cdf[j]);
  }
  EXPECT_NEAR(total, 1, 3e-3);

  const DensityValues banded = Ask(row, {.grid = {curve.y[2000]}, .band = 0.9}).curves[0];
  EXPECT_LT(banded.density_low[0], banded.density_high[0]);
}

void Contract::CheckQuantilesAndSamples(size_t row) const {
  constexpr size_t kSamples = 40'000;
  const DensityAnswer answer =
      Ask(row, {.moments = true, .quantiles = {0.001, 0.2, 0.5, 0.9}, .samples = kSamples});
  for (const auto& [level, value] : answer.quantiles) {
    const DensityValues at = Ask(row, {.y = value}).at_y;
    const double jump = at.density[0] * (at.is_mass[0] ? 1 : fitted_.summary.rounding_step);
    EXPECT_GE(at.cdf[0], level - 1e-8);
    EXPECT_LE(at.cdf[0] - jump, level + 1e-8);
  }
  const std::vector<double>& samples = answer.samples[0];
  const double mean = std::reduce(samples.begin(), samples.end()) / kSamples;
  double variance = 0;
  for (const double sample : samples) variance += (sample - mean) * (sample - mean) / kSamples;
  EXPECT_NEAR(mean, answer.mean[0], 0.025 * answer.sd[0]);
  EXPECT_NEAR(std::sqrt(variance), answer.sd[0], 0.1 * answer.sd[0]);
}

TEST_P(Contract, Holds) {
  const FitSummary& summary = fitted_.summary;
  EXPECT_EQ(loaded_->Save(), fitted_.model->Save());
  EXPECT_TRUE(std::isfinite(summary.log_evidence));
  if (summary.options.task == Task::kClassify) {
    CheckClassifier();
  } else {
    CheckBatch();
    for (const size_t row : {0, 1, 3}) {
      CheckIntegral(row);
      CheckQuantilesAndSamples(row);
    }
  }

  const Evaluation fresh = synthetic::Evaluate(*loaded_, GetParam().Rows(500, /*seed=*/3));
  EXPECT_NEAR(summary.known_group_loss.value_or(summary.held_out_loss), fresh.scores.log_loss,
              0.35);
  if (GetParam().predictors == 0) return;
  if (GetParam().rows > 1000) {
    EXPECT_LT(summary.options.anchors, GetParam().rows);
  }
  EXPECT_LT(fresh.scores.log_loss, fresh.baseline.log_loss - 0.1);
  double relevance = 0;
  for (const ColumnSummary& column : summary.columns) relevance += column.relevance;
  EXPECT_NEAR(relevance, 1, 1e-9);
}

INSTANTIATE_TEST_SUITE_P(Exact, Contract, testing::ValuesIn(SmallKinds()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Anchored, Contract, testing::ValuesIn(KindsWith(3000)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Streamed, Contract, testing::ValuesIn(KindsWith(52'000)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace gpserve
