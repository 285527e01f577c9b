#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/api/limits.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;
using Draws = std::vector<std::vector<double>>;

double Mean(const Draws& draws, size_t row) {
  double sum = 0;
  for (const auto& draw : draws) sum += draw[row];
  return sum / static_cast<double>(draws.size());
}

double Covariance(const Draws& draws, size_t a, size_t b) {
  double sum = 0;
  for (const auto& draw : draws) sum += draw[a] * draw[b];
  return (sum / static_cast<double>(draws.size())) - (Mean(draws, a) * Mean(draws, b));
}

DensityAnswer Ask(const Model& model, std::vector<double> x, const DensityQuery& query) {
  return Must(model.ConditionalDensity(TableOf({{"x1", std::move(x)}}), query));
}

Fitted Wave(FitOptions options = {}) {
  options.task = Task::kRegress;
  return FitY(Generate(40, 1, synthetic::Wave), options);
}

TEST(FunctionDraws, HaveTheLatentMeanAndSd) {
  for (const FitOptions& options : {FitOptions{}, FitOptions{.hyper = Hyper::kQuadrature},
                                    FitOptions{.anchors = 5}, FitOptions{.mean = Mean::kLinear}}) {
    const DensityAnswer answer = Ask(*Wave(options).model, {-0.5, 0.3, 1.2, 30, NAN},
                                     {.latent = true, .function_draws = 4000});
    ASSERT_EQ(answer.function_draws.size(), 4000);
    for (size_t i = 0; i < 5; ++i) {
      const double sd = answer.latent_sd[i];
      EXPECT_NEAR(Mean(answer.function_draws, i), answer.latent_mean[i], 0.07 * sd);
      EXPECT_NEAR(std::sqrt(Covariance(answer.function_draws, i, i)), sd, 0.05 * sd);
    }
  }
}

TEST(FunctionDraws, AreSmoothFarFromTheDataAndEqualAtEqualRows) {
  const Draws draws =
      Ask(*Wave({.kernel = Kernel::kSe}).model, {50, 50.01, 90, 50}, {.function_draws = 500})
          .function_draws;
  const double variance = Covariance(draws, 0, 0);
  EXPECT_GT(Covariance(draws, 0, 1), 0.99 * variance);
  EXPECT_LT(Covariance(draws, 0, 2), 0.7 * variance);
  for (const auto& draw : draws) EXPECT_NEAR(draw[0], draw[3], 1e-3);
}

TEST(FunctionDraws, FromThePriorFollowTheKernelAndIgnoreTheData) {
  const Fitted fitted = Wave({.kernel = Kernel::kSe, .length_scale = 1, .amplitude = 2});
  const Draws draws =
      Ask(*fitted.model, {-0.5, 0, 0.5, 100}, {.function_draws = 10000, .from_prior = true})
          .function_draws;
  const double variance = Covariance(draws, 0, 0);
  EXPECT_NEAR(Covariance(draws, 3, 3), variance, 0.07 * variance);
  EXPECT_NEAR(Mean(draws, 0), Mean(draws, 2), 0.1);
  // Less the constant's share, a squared exponential at twice the distance is its fourth power.
  const double constant = Covariance(draws, 0, 3);
  const auto rho = [&](size_t i) {
    return (Covariance(draws, 0, i) - constant) / (variance - constant);
  };
  EXPECT_THAT(rho(1), testing::AllOf(testing::Gt(0.5), testing::Lt(0.85)));
  EXPECT_NEAR(rho(2), std::pow(rho(1), 4), 0.06);
}

TEST(FunctionDraws, FollowTheSeed) {
  const Fitted fitted = Wave();
  const auto draw = [&](uint64_t seed) {
    return Ask(*fitted.model, {0, 1}, {.function_draws = 2, .seed = seed}).function_draws;
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
}

TEST(FunctionDraws, AreConstantWithoutPredictorsAndEmptyWithoutRows) {
  const Fitted plain = FitY(Generate(30, 0, synthetic::TwoBumps), {.task = Task::kRegress});
  const Draws draws =
      Must(plain.model->ConditionalDensity({}, {.y = {0, 1}, .function_draws = 2})).function_draws;
  EXPECT_NEAR(draws[0][0], draws[0][1], 1e-9);
  EXPECT_NE(draws[0][0], draws[1][0]);
  EXPECT_EQ(Ask(*Wave().model, {}, {.function_draws = 2}).function_draws, Draws(2));
}

TEST(FunctionDraws, RefuseTooManyRows) {
  const Table rows = TableOf({{"x1", std::vector<double>(limits::kJointRows + 1)}});
  EXPECT_EQ(Wave().model->ConditionalDensity(rows, {.function_draws = 1}).status().code(),
            absl::StatusCode::kResourceExhausted);
}

}  // namespace
}  // namespace gpserve
