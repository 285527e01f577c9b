// The form that serves, against the exact variance and the truth.
#include <gtest/gtest.h>

#include <cmath>

#include "core/math/linear_algebra.h"
#include "core/process/layout.h"
#include "core/train/trainer.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

constexpr Index kRows = 600;
constexpr Index kFeatures = 5;
constexpr double kNoise = 0.01;
constexpr double kTolerance = 0.12;

class ServingForms : public testing::TestWithParam<Arithmetic> {
 protected:
  ServingForms() {
    const Covariance prior{Matern52Kernel().family, 2.5, Vector::Constant(kFeatures, 0.3), 1,
                           Trend::kConstant};
    const auto process = ExactProcess(prior, GetParam(), set_.x, job_);
    const auto posterior = process->Given(Vector::Constant(kRows, 1 / kNoise));
    expansion_ = posterior->Expand(posterior->Weights(set_.x.col(0).cast<double>() / kNoise));
  }

  FloatMatrix Rows(Index count) {
    return FloatMatrix::NullaryExpr(count, kFeatures,
                                    [&] { return static_cast<float>(random_.Normal()); });
  }

  std::shared_ptr<const Predictor> Serve(double tolerance = kTolerance,
                                         Kernel kernel = Kernel::kAdaptive) {
    Recipe recipe = ChooseRecipe(TableShape::Of(set_), {.task = Task::kRegress, .kernel = kernel});
    recipe.regression.variance_tolerance = tolerance;
    return ServingForm(expansion_, set_, Vector::Constant(kRows, kNoise), recipe.regression,
                       {recipe, job_, random_});
  }

  // In the logarithm of the variance plus the noise.
  static Eigen::ArrayXd Errors(const Predictor& predictor, const FloatMatrix& x) {
    return ((predictor.At(x, Variance::kEstimated).variance.array() + kNoise) /
            (predictor.At(x).variance.array() + kNoise))
        .log();
  }

  Job job_;
  Random random_{1};
  TrainingSet set_{Rows(kRows), Vector::Ones(kRows), {0, 1, 2, 3, 4}};
  Expansion expansion_;
};
INSTANTIATE_TEST_SUITE_P(, ServingForms, testing::Values(Arithmetic::kSingle, Arithmetic::kDouble),
                         [](const auto& arithmetic) {
                           return arithmetic.param == Arithmetic::kSingle ? "Single" : "Double";
                         });

TEST_P(ServingForms, EstimateNearlyAllNewRowsWithinTheTolerance) {
  const auto predictor = Serve();
  const FloatMatrix x = Rows(2000);
  const Eigen::ArrayXd errors = Errors(*predictor, x);
  EXPECT_GT((errors != 0).count(), 1900);
  EXPECT_LT(std::sqrt(errors.square().mean()), kTolerance);
  EXPECT_LT(std::abs(errors.mean()), kTolerance / 4);
  EXPECT_EQ(predictor->At(x, Variance::kEstimated).values, predictor->At(x).values);
}

TEST_P(ServingForms, HandOverToTheExactVarianceWithoutAJumpOnTheWayOut) {
  const auto predictor = Serve();
  for (int ray = 0; ray < 20; ++ray) {
    const Eigen::ArrayXd errors =
        Errors(*predictor, Eigen::VectorXf::LinSpaced(1000, 0, 10) * Rows(1).normalized());
    EXPECT_LT(errors.abs().maxCoeff(), 5 * kTolerance);
    EXPECT_LT((errors.tail(999) - errors.head(999)).abs().maxCoeff(), 0.03);
    EXPECT_TRUE((errors.tail(250) == 0).all());
  }
}

TEST_P(ServingForms, GiveARowTheSameBitsAloneAndAfterLoading) {
  const auto predictor = Serve();
  const FloatMatrix x = Eigen::VectorXf::LinSpaced(70, 0.5, 3).asDiagonal() * Rows(70);
  const Vector together = predictor->At(x, Variance::kEstimated).variance;
  const Record saved = predictor->Save();
  const auto loaded = Predictor::Load(RecordReader(saved), kFeatures);
  for (Index i = 0; i < x.rows(); ++i) {
    EXPECT_EQ(loaded->At(x.middleRows(i, 1), Variance::kEstimated).variance[0], together[i]);
  }
}

TEST_P(ServingForms, StayExactIfNoEstimateIsGoodEnoughOrTheKernelIsNamed) {
  const FloatMatrix x = Rows(100);
  EXPECT_TRUE((Errors(*Serve(1e-3), x) == 0).all());
  EXPECT_TRUE((Errors(*Serve(kTolerance, Kernel::kMatern52), x) == 0).all());
}

TEST(ServedAnswers, WidenInAGapAsTheExactOnesDo) {
  std::vector<Column> grid = {{"x1"}, {"x2"}};
  for (int i = -150; i < 150; ++i) {
    grid[0].numbers.push_back(i / 50.0);
    grid[1].numbers.push_back(0.1);
  }
  const Table rows = synthetic::TableOf(grid);
  for (const uint64_t seed : {1, 2, 3}) {
    const auto law = [](synthetic::Row x, Random& random) {
      return std::sin(3 * (x[0] + std::copysign(1, x[0]))) + std::cos(4 * x[1]) +
             (0.05 * random.Normal());
    };
    std::vector<Column> columns = synthetic::Generate(390, 2, law, seed);
    for (double& x : columns[0].numbers) x += std::copysign(1, x);
    const auto model = synthetic::FitY(columns, {.task = Task::kRegress}).model;
    // Draws of the function always have the exact variance.
    constexpr Index kDraws = 1000;
    const auto served = synthetic::Must(model->ConditionalDensity(
        rows, {.moments = true, .latent = true, .function_draws = kDraws}));
    const double noise = std::pow(served.sd[0], 2) - std::pow(served.latent_sd[0], 2);
    EXPECT_NEAR(std::sqrt(noise), 0.05, 0.01);
    for (size_t i = 0; i < rows.rows(); ++i) {
      double exact = 0;
      for (const std::vector<double>& draw : served.function_draws)
        exact += std::pow(draw[i] - served.latent_mean[i], 2) / kDraws;
      EXPECT_NEAR(served.sd[i] / std::sqrt(exact + noise), 1, 0.25) << grid[0].numbers[i];
      EXPECT_NEAR(std::hypot(served.latent_sd[i], std::sqrt(noise)), served.sd[i], 1e-6);
    }
  }
}

TEST(ServedAnswers, FollowATableOfCountsHoweverLarge) {
  for (const double scale : {1e3, 1e7}) {
    std::vector<Column> counts = {{"x"}, {"w"}, {"y"}};
    const auto truth = [](double x) { return 0.5 + (0.4 * std::sin(x / 5)); };
    for (int x = 0; x < 30; ++x) {
      for (const int y : {0, 1}) {
        counts[0].numbers.push_back(x);
        counts[1].numbers.push_back(std::round(scale * (y == 1 ? truth(x) : 1 - truth(x))));
        counts[2].numbers.push_back(y);
      }
    }
    const Table table = synthetic::TableOf(counts);
    const auto classes =
        synthetic::Must(synthetic::FitY(counts, {.count = "w"}).model->PredictProba(table, {}));
    const auto numbers =
        synthetic::Must(synthetic::FitY(counts, {.task = Task::kDensity, .count = "w"})
                            .model->ConditionalDensity(table, {.moments = true}));
    for (size_t i = 0; i < table.rows(); ++i) {
      EXPECT_NEAR(classes.classes[1].probability[i], truth(counts[0].numbers[i]), 0.01) << scale;
      EXPECT_NEAR(numbers.mean[i], truth(counts[0].numbers[i]), 0.03) << scale;
    }
  }
}

class LargeExactGps : public testing::TestWithParam<Arithmetic> {
 protected:
  static constexpr Index kMany = 1300;

  LargeExactGps() {
    const Covariance prior{Matern52Kernel().family, 2.5, Vector::Constant(3, 0.7), 1.3,
                           Trend::kLinear};
    Job threads(2);
    const auto process = ExactProcess(prior, GetParam(), x_, threads);
    const auto posterior = process->Given(Normals(kMany, 1, random_).array().exp());
    fitted_ = Predictor::Of(posterior->Expand(posterior->Weights(x_.col(0).cast<double>())));
  }

  Random random_{5};
  const FloatMatrix x_ = Normals<float>(kMany, 3, random_);
  std::shared_ptr<const Predictor> fitted_;
};

TEST_P(LargeExactGps, AreStoredWithoutTheirFactorAndComeBackToTheLastBit) {
  const Record record = fitted_->Save();
  size_t stored = 0;
  for (const auto& [name, values] : record.doubles) stored += values.size();
  for (const auto& [name, values] : record.floats) stored += values.size();
  EXPECT_LT(stored, 6 * kMany);
  EXPECT_GE(Predictor::CostOfFactor(record).kept, sizeof(float) * kMany * kMany);

  const auto loaded = Predictor::Load(RecordReader(record), 3);
  const FloatMatrix asked = 2 * Normals<float>(40, 3, random_);
  EXPECT_EQ(loaded->At(asked).variance, fitted_->At(asked).variance);
  EXPECT_EQ(loaded->At(asked).values, fitted_->At(asked).values);
  EXPECT_EQ(loaded->Save(), record);
}

TEST_P(LargeExactGps, RefuseASiteThatNoFitCouldHave) {
  Record record = fitted_->Save();
  record.doubles.at("site_precisions")[7] = -1;
  EXPECT_THROW(Predictor::Load(RecordReader(record), 3), Failure);
}

INSTANTIATE_TEST_SUITE_P(Either, LargeExactGps,
                         testing::Values(Arithmetic::kSingle, Arithmetic::kDouble));

// So many rows are held in single precision. Copies of a few have a posterior that is known.
TEST(TallProcesses, KeepTheAccuracyOfDoublePrecision) {
  constexpr Index kDistinct = 100;
  constexpr Index kCopies = 1700;
  constexpr double kLambda = 1e3;
  Random random(3);
  Job job(2);
  const FloatMatrix few = Normals<float>(kDistinct, 2, random);
  const FloatMatrix many = few.replicate(kCopies, 1);
  const Covariance prior{Matern52Kernel().family, 2.5, Vector::Constant(2, 0.5)};
  const Matrix y = few.col(0).cast<double>().array().sin();
  const auto mean_of = [&](Features x, double lambda) -> Matrix {
    const auto process = SparseProcess::Of(Basis(prior, few, Arithmetic::kDouble), x, job);
    const Matrix nu = lambda * y.replicate(x.rows() / kDistinct, 1);
    return process->Times(process->Given(Vector::Constant(x.rows(), lambda))->Weights(nu),
                          kDistinct);
  };
  const double gap =
      (mean_of(many, kLambda) - mean_of(few, kCopies * kLambda)).cwiseAbs().maxCoeff();
  EXPECT_LT(gap, 1e-6);
  EXPECT_GT(gap, 1e-10);  // or else they were not rounded at all
}

}  // namespace
}  // namespace gpserve
