#include "core/model/clustered_mean.h"

#include <gtest/gtest.h>

#include <functional>

#include "core/math/random.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

using Sampler = std::function<void(Random&, ClusteredMean&)>;

// How often the 95% interval holds 0, which is the true mean.
double CoverageOfMean(const Sampler& sample) {
  constexpr int kSeeds = 400;
  double held = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(static_cast<uint64_t>(seed));
    ClusteredMean mean;
    sample(random, mean);
    const ClusteredMean::Estimate estimate = mean.Result();
    const double reach = StudentQuantile(0.975, estimate.degrees) * std::sqrt(estimate.variance);
    held += std::abs(estimate.mean) < reach ? 1 : 0;
  }
  return held / kSeeds;
}

Sampler Autoregression(int rows, double correlation) {
  return [=](Random& random, ClusteredMean& mean) {
    double value = random.Normal();
    for (int i = 0; i < rows; ++i) {
      value = (correlation * value) + (std::sqrt(1 - Square(correlation)) * random.Normal());
      mean.Add(value, {.target = random.Normal()});
    }
  };
}

TEST(ClusteredMean, IndependentRowsGetTheUsualInterval) {
  EXPECT_NEAR(CoverageOfMean(Autoregression(200, 0)), 0.95, 0.03);
}

TEST(ClusteredMean, AllowsForSerialDependenceInTheOrderOfTheRows) {
  EXPECT_NEAR(CoverageOfMean(Autoregression(500, 0.9)), 0.94, 0.04);
}

TEST(ClusteredMean, ManyRowsHaveTheEffectiveSizeOfTheirAutoregression) {
  Random random(1);
  ClusteredMean mean;
  Autoregression(100'000, 0.8)(random, mean);
  EXPECT_NEAR(mean.Result().effective_rows, 100'000 * 0.2 / 1.8, 2000);
}

TEST(ClusteredMean, AllowsForGroupsAndTimesInAnyOrder) {
  for (const auto& [of_groups, of_times] : {std::pair(1.0, 0.0), {0.0, 1.0}, {1.0, 1.0}}) {
    const double coverage = CoverageOfMean([&](Random& random, ClusteredMean& mean) {
      std::vector<double> effects(40);
      for (double& effect : effects) effect = random.Normal();
      for (int i = 0; i < 400; ++i) {
        const size_t group = random.Below(20);
        const size_t time = 20 + random.Below(20);
        mean.Add((of_groups * effects[group]) + (of_times * effects[time]) + random.Normal(),
                 {.time = static_cast<double>(time), .group = static_cast<double>(group)});
      }
    });
    EXPECT_NEAR(coverage, 0.95, 0.035) << of_groups << ' ' << of_times;
  }
}

TEST(ClusteredMean, RowsSortedByClassAreNoSeries) {
  Random random(1);
  ClusteredMean mean;
  for (const double label : {0, 2, 1}) {
    for (int i = 0; i < 100; ++i) mean.Add(label + random.Normal(), {.target = label});
  }
  EXPECT_NEAR(mean.Result().effective_rows, 300, 1e-6);
}

TEST(ClusteredMean, RowsOfOneTimeTakeTheAssumedCorrelation) {
  Random random(1);
  ClusteredMean mean;
  for (int i = 0; i < 100; ++i) mean.Add(random.Normal(), {.time = 7});
  EXPECT_NEAR(mean.Result(0.5).effective_rows, 100 / (1 + (99 * 0.5)), 1e-6);
}

}  // namespace
}  // namespace gpserve
