#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"
#include "core/models/latent_gp/collapsed_moves.h"
#include "core/process/sparse_process.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;
using Slot = Hyperparameters::Slot;

// Geweke's test. Drawing data given the parameters, and then stepping the chain given those data,
// leaves the prior invariant only if every step is right.
class JointDistribution : public testing::TestWithParam<double> {
 protected:
  static constexpr Index kRows = 6;
  static constexpr Index kCells = 8;

  JointDistribution() {
    problem_.x =
        FloatMatrix::NullaryExpr(kRows, 2, [&] { return static_cast<float>(random_.Normal()); });
    problem_.y.setZero(kRows);
    problem_.weights.setOnes(kRows);
    problem_.width = GetParam();
    problem_.spectrum = Matern12Kernel().spectrum;
    problem_.anchors = problem_.x.topRows(2);
    problem_.grid = LatentGrid::Of(Base::kStudent, 0, 1, kCells);
    for (Index slot = 0; slot < prior_.size(); ++slot) prior_.SetPrior(slot, {-0.5, 0.5});
  }

  // Draws new targets from the model, and records them with the problem's rounding.
  Vector Simulate(const LatentState& state) {
    Job job;
    const Basis basis(state.hyper().covariance(), problem_.anchors, Arithmetic::kSingle);
    const Matrix w = state.w * state.scales().asDiagonal();
    const Matrix shifts =
        SparseProcess::Of(basis, problem_.x, job)->Times(w) * problem_.grid.shapes.cast<double>();
    Vector y(kRows);
    for (Index i = 0; i < kRows; ++i) {
      const auto cell = static_cast<Index>(random_.Below(kCells));
      y[i] = problem_.grid.centres[cell] + shifts(i, cell) +
             (std::exp(state.hyper()[Slot::kNoise] / 2) * random_.Normal());
      if (random_.Uniform() < kStrayShare)
        y[i] = StudentQuantile(random_.Uniform(), 2) / std::sqrt(2);
      problem_.y[i] =
          problem_.width > 0 ? problem_.width * std::round(y[i] / problem_.width) : y[i];
    }
    return y;
  }

  // Under the prior, each of these is standard normal.
  Eigen::ArrayXd Standardised(const LatentState& state) const {
    Eigen::ArrayXd z(prior_.size() + state.w.size());
    z << (state.hyper().values() - prior_.values()) / 0.5, state.w.reshaped();
    return z;
  }

  Random random_{1};
  LatentProblem problem_;
  Hyperparameters prior_{Covariance::Of(AdaptiveKernel(), 2, Trend::kConstant)};
};

TEST_P(JointDistribution, IsLeftInvariant) {
  constexpr Index kBatches = 40;
  constexpr int kSteps = 200;
  LatentState state(problem_, prior_);
  CollapsedMoves collapsed(state);
  const auto advance = [&](bool tune) {
    state.y = Simulate(state);
    collapsed.Advance(state, tune, random_, Job::Inline());
    GibbsSampler(state, random_).Sweep();
  };
  for (int step = 0; step < kSteps; ++step) advance(/*tune=*/true);

  const Index count = Standardised(state).size();
  Matrix moments = Matrix::Zero(kBatches, 2 * count);
  for (Index batch = 0; batch < kBatches; ++batch) {
    for (int step = 0; step < kSteps; ++step) {
      advance(/*tune=*/false);
      const Eigen::ArrayXd z = Standardised(state);
      moments.row(batch).head(count) += z.matrix() / kSteps;
      moments.row(batch).tail(count) += (z.square() - 1).matrix() / kSteps;
    }
  }
  for (Index j = 0; j < moments.cols(); ++j) {
    const double mean = moments.col(j).mean();
    const double error =
        std::sqrt((moments.col(j).array() - mean).square().mean() / (kBatches - 1));
    EXPECT_LT(std::abs(mean), 4.5 * error) << "moment " << j;
    EXPECT_LT(error, 0.1) << "moment " << j;
  }
}

INSTANTIATE_TEST_SUITE_P(ExactAndRounded, JointDistribution, testing::Values(0.0, 2.0));

const FitOptions kLatent{.task = Task::kDensity, .family = Family::kLatent};

std::vector<double> PlainDensity(const Fitted& fitted, std::vector<double> y) {
  return Must(fitted.model->ConditionalDensity({}, {.y = std::move(y)})).at_y.density;
}

TEST(Latent, RecoversBothBranchesAndTheColumnThatMatters) {
  FitOptions options = kLatent;
  options.anchors = 15;
  const Fitted fitted = FitY(Generate(200, 3, synthetic::Branches), options);
  const auto at = [&](double x1) {
    return Must(fitted.model->ConditionalDensity(TableOf({{"x1", {x1}}, {"x2", {0}}, {"x3", {0}}}),
                                                 {.grid = {-2, 0, 2}, .band = 0.9}))
        .curves[0];
  };
  const DensityValues inside = at(0.5);
  EXPECT_THAT(inside.density,
              testing::ElementsAre(testing::Gt(0.6), testing::Lt(0.03), testing::Gt(0.6)));
  EXPECT_NEAR(inside.cdf[1], 0.5, 0.1);
  EXPECT_LT(inside.density_low[2], 0.9 * inside.density[2]);
  EXPECT_GT(inside.density_high[2], 1.1 * inside.density[2]);
  EXPECT_LT(at(50).density[2], 0.4);
  EXPECT_GT(fitted.summary.columns[0].relevance, 0.9);
  EXPECT_TRUE(fitted.summary.mcmc.value().converged);

  // The truth scores 0.50, and the best single normal 1.8.
  const auto fresh = Generate(1000, 3, synthetic::Branches, 2);
  const double loss = synthetic::Evaluate(*fitted.model, fresh).scores.log_loss;
  EXPECT_LT(loss, 0.7);
  EXPECT_NEAR(fitted.summary.held_out_loss, loss, 0.12);
  EXPECT_EQ(synthetic::Evaluate(*Must(LoadModel(fitted.model->Save())), fresh).scores.log_loss,
            loss);
}

TEST(Latent, FindsSmallGroupsApartFromTheMainOne) {
  int row = 0;
  const auto groups = [&](synthetic::Row /*x*/, Random& random) {
    ++row;
    return row <= 7    ? -5 + (0.2 * random.Normal())
           : row <= 10 ? 5.5 + (0.4 * random.Normal())
                       : random.Normal();
  };
  const std::vector<double> p =
      PlainDensity(FitY(Generate(82, 0, groups), kLatent), {-5, -3.3, 0, 3.7, 5.5});
  EXPECT_GT(p[0], 2 * p[1]);
  EXPECT_GT(p[2], 0.25);
  EXPECT_GT(p[4], 1.5 * p[3]);
}

TEST(Latent, HeedsWeightsAndBoundsAndShrugsOffAnOutlier) {
  std::vector<Column> columns = Generate(120, 0, synthetic::TwoBumps);
  Column weights{"w"};
  for (const double y : columns[0].numbers) weights.numbers.push_back(y > 0 ? 3 : 0.75);
  columns[0].numbers[0] = 1e9;
  columns.push_back(weights);
  FitOptions options = kLatent;
  options.weight = "w";
  options.lower_bound = -4;
  const DensityValues at =
      Must(FitY(columns, options).model->ConditionalDensity({}, {.y = {-4.1, 0, 2, 1e9}})).at_y;
  EXPECT_EQ(at.density[0], 0);
  EXPECT_NEAR(at.cdf[1], 0.2, 0.07);
  EXPECT_NEAR(at.density[2], 0.64, 0.2);
  EXPECT_TRUE(std::isfinite(at.log_density[3]));
}

TEST(Latent, GivesRoundedValuesTheirProbabilities) {
  const auto counts = [](synthetic::Row /*x*/, Random& random) {
    return std::round(20 + (2 * random.Normal()));
  };
  const std::vector<double> p = PlainDensity(FitY(Generate(300, 0, counts), kLatent), {20, 22, 24});
  EXPECT_THAT(p, testing::Pointwise(testing::DoubleNear(0.03), {0.197, 0.121, 0.028}));
}

TEST(Latent, SaysWhatItLeftOut) {
  const Fitted fitted = FitY(Generate(4001, 0, synthetic::TwoBumps), kLatent);
  EXPECT_THAT(fitted.summary.warnings, testing::ElementsAre(testing::HasSubstr("random sample")));
  EXPECT_GT(PlainDensity(fitted, {2})[0], 0.2);
}

TEST(Latent, IsTheSameOnAnyNumberOfThreadsAndRefusesDamage) {
  const Table table = TableOf(Generate(30, 0, synthetic::TwoBumps));
  const Record saved = Must(Fit(table, "y", kLatent, {.threads = 1})).model->Save();
  EXPECT_TRUE(saved == Must(Fit(table, "y", kLatent, {.threads = 3})).model->Save());

  const std::vector<std::function<void(Record&)>> damages{
      [](Record& law) { law.floats["centres"].pop_back(); },
      [](Record& law) { law.floats["shapes"].resize(law.floats["centres"].size()); },
      [](Record& law) { law.children["members"].clear(); },
      [](Record& law) { law.children["members"][0].doubles["noise"] = {0}; }};
  for (const auto& damage : damages) {
    Record record = saved;
    Record& member = record.children.at("stack")[0].children.at("members")[0];
    damage(member.children.at("model")[0].children.at("law")[0].children.at("estimator")[0]);
    EXPECT_EQ(LoadModel(record).status().code(), absl::StatusCode::kDataLoss);
  }
}

}  // namespace
}  // namespace gpserve
