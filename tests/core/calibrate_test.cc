#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/core/synthetic.h"

namespace gpserve::synthetic {
namespace {

using Columns = std::vector<Column>;
using ModelPointer = std::shared_ptr<const Model>;
using testing::HasSubstr;

ModelPointer CalibratedOn(const Model& model, Columns rows) {
  return Must(LoadModel(Must(model.Calibrate(TableOf(std::move(rows)))).record));
}

double LossOn(const Model& model, Columns rows) {
  return Evaluate(model, std::move(rows)).scores.log_loss;
}

// Its noise has an sd of 0.2, so its level is 50 sds from 0.
double HighWave(Row x, Random& random) { return 10 + Wave(x, random); }

const Model& WaveModel(Task task = Task::kDensity) {
  static const Fitted kDensity = FitY(Generate(400, 1, HighWave));
  static const Fitted kRegression = FitY(Generate(400, 1, HighWave), {.task = Task::kRegress});
  return *(task == Task::kDensity ? kDensity : kRegression).model;
}

const Model& ClassModel() {
  static const Fitted kFitted = FitY(Generate(800, 2, TwoClasses));
  return *kFitted.model;
}

Law Changed(double shift, double slope, double spread) {
  return [=](Row x, Random& random) {
    return shift + (slope * (10 + std::sin(3 * x[0]))) + (0.2 * spread * random.Normal());
  };
}

TEST(Calibrate, MendsALevelOrASpreadThatIsFarOff) {
  const std::vector<std::array<double, 3>> changes = {{0.3, 1, 1},   {-200, 1, 1},    {0, 1.3, 1.3},
                                                      {0, 100, 100}, {0, 0.01, 0.01}, {0, 1, 3},
                                                      {0, 1, 0.4},   {0, 2, 1},       {50, 3, 2}};
  for (const Task task : {Task::kDensity, Task::kRegress}) {
    for (const auto& [shift, slope, spread] : changes) {
      SCOPED_TRACE(testing::PrintToString(std::tuple(task, shift, slope, spread)));
      const Law law = Changed(shift, slope, spread);
      const ModelPointer mended = CalibratedOn(WaveModel(task), Generate(300, 1, law, 2));
      EXPECT_LT(LossOn(*mended, Generate(2000, 1, law, 3)), NormalLoss(0.2 * spread) + 0.15);
      EXPECT_NEAR(Coverage90(*mended, Generate(2000, 1, law, 3)), 0.9, 0.045);
    }
  }
}

// The mean rise in the loss on rows like those of the fit, after a calibration on `recent`.
double MeanHarm(const Model& model, const Columns& fresh,
                const std::function<Columns(uint64_t seed)>& recent) {
  constexpr int kSeeds = 60;
  const double before = LossOn(model, fresh);
  double harm = 0;
  for (uint64_t seed = 10; seed < 10 + kSeeds; ++seed) {
    const Calibrated calibrated = Must(model.Calibrate(TableOf(recent(seed))));
    if (calibrated.summary.changed)
      harm += (LossOn(*Must(LoadModel(calibrated.record)), fresh) - before) / kSeeds;
  }
  return harm;
}

// An unshrunk fit would cost 0.01 nats for each parameter.
TEST(Calibrate, FiftyRowsDoNoHarm) {
  EXPECT_LT(MeanHarm(WaveModel(), Generate(2000, 1, HighWave, 3),
                     [](uint64_t seed) { return Generate(50, 1, HighWave, seed); }),
            0.004);
  EXPECT_LT(MeanHarm(ClassModel(), Generate(2000, 2, TwoClasses, 3),
                     [](uint64_t seed) { return Generate(50, 2, TwoClasses, seed); }),
            0.004);
}

// A swing may last, so some of it is followed. To follow all of it would cost over a nat.
TEST(Calibrate, ASlowSwingOfTheNoiseCountsAsFewRows) {
  const auto swinging = [](uint64_t seed) {
    double noise = Random(seed, 1).Normal();
    const Law law = [&](Row x, Random& random) {
      noise = (0.95 * noise) + (0.31 * random.Normal());
      return 10 + std::sin(3 * x[0]) + (0.2 * noise);
    };
    return Generate(50, 1, law, seed);
  };
  EXPECT_LT(MeanHarm(WaveModel(), Generate(2000, 1, HighWave, 3), swinging), 0.15);
}

// Each group has an effect with the sd of the noise, and the first column names it.
Columns InGroups(size_t groups, size_t each, uint64_t seed) {
  Columns columns = Generate(groups * each, 1, HighWave, seed);
  Column names{"group"};
  for (size_t i = 0; double& y : columns.back().numbers) {
    const size_t group = (1000 * seed) + (i++ % groups);
    y += 0.2 * Random(group).Normal();
    names.text.push_back("g" + std::to_string(group));
  }
  columns.insert(columns.begin(), names);
  return columns;
}

// To follow the effect of one group would cost 0.25 nats.
TEST(Calibrate, RowsOfOneGroupCountAsFew) {
  const Fitted fitted = FitY(InGroups(80, 5, 1), {.group = "group"});
  EXPECT_LT(MeanHarm(*fitted.model, InGroups(1000, 1, 2),
                     [](uint64_t seed) { return InGroups(1, 50, seed); }),
            0.03);
  Columns far = InGroups(1, 50, 3);
  for (double& y : far.back().numbers) y += 5;
  EXPECT_NEAR(Must(fitted.model->Calibrate(TableOf(far))).summary.loss_after, 0, 0.5);
}

TEST(Calibrate, TwiceComposesAndIsStored) {
  const ModelPointer once = CalibratedOn(WaveModel(), Generate(500, 1, Changed(5, 1, 1), 2));
  const Columns doubled = Generate(500, 1, Changed(10, 2, 2), 3);
  const Calibrated twice = Must(once->Calibrate(TableOf(doubled)));
  EXPECT_NEAR(twice.summary.slope, 2, 0.1);
  EXPECT_NEAR(twice.summary.spread, 2, 0.2);
  EXPECT_NEAR(twice.summary.shift + (10 * twice.summary.slope), 30, 0.1);
  const ModelPointer loaded = Must(LoadModel(twice.record));
  EXPECT_NEAR(LossOn(*loaded, doubled), twice.summary.loss_after, 1e-9);
  EXPECT_EQ(loaded->Save(), twice.record);

  const Calibrated again = Must(loaded->Calibrate(TableOf(doubled)));
  EXPECT_FALSE(again.summary.changed);
  EXPECT_EQ(again.record, twice.record);
}

TEST(Calibrate, ADamagedCorrectionIsRefused) {
  const Record sound = CalibratedOn(WaveModel(), Generate(50, 1, Changed(5, 1, 1)))->Save();
  const auto load_with = [&](const std::function<void(Record&)>& damage) {
    Record record = sound;
    damage(record.children.at("recalibration").front());
    return LoadModel(record).status().code();
  };
  constexpr auto kDataLoss = absl::StatusCode::kDataLoss;
  EXPECT_EQ(load_with([](Record& own) { own.doubles["spread"] = {0}; }), kDataLoss);
  EXPECT_EQ(load_with([](Record& own) { own.doubles["slope"] = {1e300}; }), kDataLoss);
  EXPECT_EQ(load_with([](Record& own) { own.doubles["shift"] = {NAN}; }), kDataLoss);
  EXPECT_EQ(load_with([](Record& own) { own.children["shares"][0].doubles["offsets"] = {0, 0}; }),
            kDataLoss);
}

// The map bends a little, to keep 0 where it is.
TEST(Calibrate, EveryAnswerMovesAlike) {
  const Table row = TableOf({{"x1", {0.3}}});
  for (const Task task : {Task::kDensity, Task::kRegress}) {
    const Model& model = WaveModel(task);
    const Calibrated calibrated =
        Must(model.Calibrate(TableOf(Generate(300, 1, Changed(4, 2, 3)))));
    const ModelPointer mended = Must(LoadModel(calibrated.record));
    const CalibrationSummary& by = calibrated.summary;
    DensityQuery query{.moments = true, .quantiles = {0.1}, .y = {10.9}, .samples = 1, .band = 0.9};
    query.latent = task == Task::kRegress;
    const DensityAnswer before = Must(model.ConditionalDensity(row, query));
    const double mean = by.shift + (by.slope * before.mean[0]);
    const auto moved = [&](double y) { return mean + (by.spread * (y - before.mean[0])); };
    query.y = {moved(10.9)};
    const DensityAnswer after = Must(mended->ConditionalDensity(row, query));
    EXPECT_NEAR(after.mean[0], mean, 0.01);
    EXPECT_NEAR(after.sd[0], by.spread * before.sd[0], 0.01);
    EXPECT_NEAR(after.quantiles[0].value[0], moved(before.quantiles[0].value[0]), 0.01);
    EXPECT_NEAR(after.samples[0][0], moved(before.samples[0][0]), 0.01);
    EXPECT_NEAR(after.at_y.cdf[0], before.at_y.cdf[0], 0.01);
    EXPECT_NEAR(by.spread * after.at_y.density[0], before.at_y.density[0], 0.01);
    EXPECT_NEAR(by.spread * after.at_y.density_low[0], before.at_y.density_low[0], 0.01);
    EXPECT_NEAR(by.spread * after.at_y.density_high[0], before.at_y.density_high[0], 0.01);
    EXPECT_NEAR(Must(mended->Explain(row, {})).answer[0], mean, 0.01);
    if (query.latent) {
      EXPECT_NEAR(after.latent_mean[0], mean, 0.01);
      EXPECT_NEAR(Must(mended->Suggest(row, {})).expectations[0].mean, mean, 0.01);
    }
  }
}

// Checks that a calibration does about as well as a new fit, and returns samples from it.
std::vector<double> SamplesAfter(const Law& before, const Law& after, const FitOptions& options) {
  const Fitted fitted = FitY(Generate(800, 1, before), options);
  const ModelPointer mended = CalibratedOn(*fitted.model, Generate(800, 1, after, 2));
  const Columns fresh = Generate(2000, 1, after, 3);
  const double refitted = LossOn(*FitY(Generate(800, 1, after, 2), options).model, fresh);
  EXPECT_GT(LossOn(*fitted.model, fresh), refitted + 0.2);
  EXPECT_LT(LossOn(*mended, fresh), refitted + 0.08);
  return Must(mended->ConditionalDensity(TableOf({{"x1", {0}}}), {.samples = 4000})).samples[0];
}

TEST(Calibrate, CountsStayCounts) {
  const auto counts = [](double rate) -> Law {
    return [=](Row x, Random& random) { return Poisson(rate * std::exp(x[0]), random); };
  };
  for (const double rate : {0.5, 5.0}) {
    const std::vector<double> samples = SamplesAfter(counts(2), counts(rate), {});
    EXPECT_EQ(std::ranges::min(samples), 0) << rate;
    EXPECT_TRUE(std::ranges::all_of(samples, [](double y) { return y == std::round(y); }));
  }
}

TEST(Calibrate, BoundsStay) {
  const auto shares = [](double level) -> Law {
    return [=](Row x, Random& random) {
      return 1 / (1 + std::exp(-level - (0.5 * x[0]) - (0.7 * random.Normal())));
    };
  };
  const std::vector<double> samples =
      SamplesAfter(shares(0), shares(1.5), {.lower_bound = 0, .upper_bound = 1});
  EXPECT_LT(std::ranges::max(samples), 1);
}

TEST(Calibrate, AMassKeepsItsValueAndChangesItsShare) {
  const auto amounts = [](double zeros, double factor) -> Law {
    return [=](Row x, Random& random) {
      return random.Uniform() < zeros ? 0 : factor * std::exp(x[0] + (0.5 * random.Normal()));
    };
  };
  const std::vector<double> samples = SamplesAfter(amounts(0.2, 1), amounts(0.5, 3), {});
  EXPECT_NEAR(static_cast<double>(std::ranges::count(samples, 0)) / 4000, 0.5, 0.06);
}

TEST(Calibrate, SuccessesStayWithinTheirTrials) {
  const auto successes = [](double chance, uint64_t seed) {
    Columns columns = Generate(400, 1, Wave, seed);
    Column trials{"trials"};
    Random random(seed);
    for (double& y : columns.back().numbers) {
      trials.numbers.push_back(static_cast<double>(5 + random.Below(10)));
      y = 0;
      for (int k = 0; k < trials.numbers.back(); ++k) y += random.Uniform() < chance ? 1 : 0;
    }
    columns.insert(columns.begin(), trials);
    return columns;
  };
  const Fitted fitted = FitY(successes(0.6, 1), {.exposure = "trials"});
  const DensityAnswer answer =
      Must(CalibratedOn(*fitted.model, successes(0.9, 2))
               ->ConditionalDensity(TableOf({{"x1", {0}}, {"trials", {10}}}),
                                    {.moments = true, .quantiles = {0.999}}));
  EXPECT_NEAR(answer.mean[0], 9, 0.3);
  EXPECT_EQ(answer.quantiles[0].value[0], 10);
}

TEST(Calibrate, CensoredRowsCountAsLonger) {
  const auto durations = [](double factor, uint64_t seed) {
    Columns columns =
        Generate(600, 1, [=](Row x, Random& random) { return factor * HighWave(x, random); }, seed);
    Column marks{"censored"};
    Random random(seed, 1);
    for (double& y : columns.back().numbers) {
      const double end = factor * (8 + (5 * random.Uniform()));
      marks.numbers.push_back(y > end ? 1 : 0);
      y = std::min(y, end);
    }
    columns.insert(columns.begin(), marks);
    return columns;
  };
  const Fitted fitted = FitY(durations(1, 1), {.censored = "censored"});
  const ModelPointer mended = CalibratedOn(*fitted.model, durations(2, 2));
  EXPECT_NEAR(Must(mended->ConditionalDensity(TableOf({{"x1", {0}}}), {})).mean[0], 20, 0.15);
}

TEST(Calibrate, ClassesGetTheirNewOddsAndSharpness) {
  const auto truth = [](Row x) {
    return 1 / (1 + (std::exp(1.5) * std::sqrt((1 / TwoClassesTruth(x)) - 1)));
  };
  const Law law = [&](Row x, Random& random) { return random.Uniform() < truth(x) ? 1.0 : 0.0; };
  const ModelPointer mended = CalibratedOn(ClassModel(), Generate(3000, 2, law, 2));
  for (const double x1 : {-0.5, 0.0, 0.5}) {
    const ClassProbabilities one =
        Must(mended->PredictProba(TableOf({{"x1", {x1}}, {"x2", {0}}}), {.band = 0.9})).classes[1];
    EXPECT_NEAR(one.probability[0], truth(std::array{x1, 0.0}), 0.07);
    EXPECT_LT(one.low[0], one.probability[0]);
    EXPECT_GT(one.high[0], one.probability[0]);
    EXPECT_LT(one.high[0] - one.low[0], 0.3);
  }
  EXPECT_FALSE(Must(mended->Calibrate(TableOf(Generate(3000, 2, law, 2)))).summary.changed);
}

TEST(Calibrate, RowsOfOneClassChangeNothing) {
  const Calibrated calibrated =
      Must(ClassModel().Calibrate(TableOf(Generate(200, 2, [](Row, Random&) { return 1.0; }))));
  EXPECT_EQ(calibrated.record, ClassModel().Save());
  EXPECT_THAT(calibrated.summary.note, HasSubstr("one class"));
}

TEST(Calibrate, NeedsTenTargets) {
  Columns rows = Generate(10, 1, HighWave);
  rows.back().numbers[3] = NAN;
  EXPECT_THAT(std::string(WaveModel().Calibrate(TableOf(rows)).status().message()),
              HasSubstr("needs 10 rows or more whose target is known, and has 9"));
}

}  // namespace
}  // namespace gpserve::synthetic
