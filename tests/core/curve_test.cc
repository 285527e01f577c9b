// Properties of random curves, against plain numerical integration.
#include "core/distribution/curve.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/distribution/target_shape.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

Curve RandomCurve(Random& random, Support support) {
  std::vector<double> knots = {-3 - random.Uniform()};
  std::vector<double> heights = {0.01};
  while (knots.back() < 3) {
    knots.push_back(knots.back() + (0.5 * random.Uniform()));
    heights.push_back(random.Uniform());
  }
  heights.back() = 0.01;
  return {knots, heights, /*tails=*/true, support};
}

void ExpectCoherent(const Continuous& distribution) {
  constexpr double kStep = 1e-3;
  const double watched = distribution.LogDensity(0.3);
  double mass = 0;
  double first = 0;
  double second = 0;
  double lower = 0;
  for (int i = -60'000; i < 60'000; ++i) {
    const double y = (i + 0.5) * kStep;
    const double log_density = distribution.LogDensity(y);
    const double part = kStep * std::exp(log_density);
    mass += part;
    first += part * y;
    second += part * y * y;
    if (log_density <= watched + 1e-9) lower += part;
    if (i % 500 == 0) {
      ASSERT_NEAR(distribution.Cdf(y + (kStep / 2)), mass, 1e-3) << y;
    }
  }
  EXPECT_NEAR(mass, 1, 1e-3);
  EXPECT_NEAR(distribution.Moments().mean, first, 3e-3);
  EXPECT_NEAR(distribution.Moments().variance, second - (first * first), 0.01);
  EXPECT_NEAR(distribution.LowerDensityShare(0.3), lower, 2e-3);
  for (const double level : {1e-9, 1e-3, 0.2, 0.5, 0.93, 1 - 1e-6}) {
    EXPECT_NEAR(distribution.Cdf(distribution.Quantile(level)), level, 1e-9);
  }
}

TEST(Curve, EveryAnswerFollowsFromItsDensity) {
  Random random(1);
  for (const Support support : {Support{}, Support{{-1, true}, {2, true}}, Support{{0, false}}}) {
    for (int trial = 0; trial < 3; ++trial) {
      const Curve a = RandomCurve(random, support);
      const Curve b = RandomCurve(random, support);
      const Curve mixed = Curve::Mix(a, b, 0.3);
      ExpectCoherent(a);
      ExpectCoherent(mixed);
      EXPECT_NEAR(mixed.Cdf(0.7), (0.7 * a.Cdf(0.7)) + (0.3 * b.Cdf(0.7)), 2e-3);
    }
  }
}

TEST(Curve, NothingLiesBeyondAHardWallAndLittleBeyondASoftOne) {
  Random random(2);
  const Curve curve = RandomCurve(random, {{-1, true}, {2, false}});
  EXPECT_EQ(curve.Cdf(-1), 0);
  EXPECT_EQ(curve.LogDensity(-1.01), -INFINITY);
  EXPECT_TRUE(std::isfinite(curve.LogDensity(-1)));
  EXPECT_GT(curve.Cdf(2), 1 - 1e-6);
  EXPECT_TRUE(std::isfinite(curve.LogDensity(1e100)));
}

TEST(Histogram, SpreadsEachRoundingIntervalEvenly) {
  Random random(3);
  const Curve curve = RandomCurve(random, {});
  const Histogram histogram(curve, {0, 1}, {-INFINITY, INFINITY}, /*discrete=*/false);
  EXPECT_NEAR(std::exp(histogram.LogDensity(1.2)), curve.Cdf(1.5) - curve.Cdf(0.5), 1e-12);
  ExpectCoherent(histogram);
}

TEST(Normal, EveryAnswerFollowsFromItsDensity) { ExpectCoherent(Normal({1, 4})); }

}  // namespace
}  // namespace gpserve
