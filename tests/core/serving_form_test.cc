// The estimate of a variance, against the exact one.
#include "core/fit/serving_form.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/gp/exact.h"
#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr Index kRows = 600;
constexpr Index kFeatures = 5;
constexpr double kNoise = 0.01;
constexpr double kTolerance = 0.12;

class ServingForms : public testing::TestWithParam<Arithmetic> {
 protected:
  ServingForms() {
    PrepareBlas();
    const Covariance prior{
        {Profile::Family::kMatern, 2.5}, Vector::Constant(kFeatures, 0.3), 1, Trend::kConstant};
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
    const FitOptions options{.kernel = kernel};
    return ServingForm(expansion_, set_, {Vector::Constant(kRows, kNoise), tolerance},
                       {options, job_, random_});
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

}  // namespace
}  // namespace gpserve
