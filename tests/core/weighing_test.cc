// The weighing of a stack's members, on plain vectors of held-out log scores.
#include "core/stack/weighing.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/math/random.h"

namespace gpserve {
namespace {

constexpr WeighingRecipe kMixing{.gain_to_keep = 0.003, .nats_to_keep = 2, .even_share = 0.2};

ScoredRows Independent(Index rows) { return {Vector::Ones(rows), Vector::Ones(rows)}; }

// The logs of these probabilities, over and over.
Vector Repeating(const std::vector<double>& probabilities, Index rows) {
  return Vector::NullaryExpr(rows, [&](Index i) {
    return std::log(probabilities[static_cast<size_t>(i) % probabilities.size()]);
  });
}

TEST(Weighing, GivesEachMemberWhatItEarns) {
  struct Case {
    const char* what;
    std::vector<std::vector<double>> members;
    std::vector<double> weights;
    WeighingRecipe recipe = kMixing;
  };
  WeighingRecipe wary = kMixing;
  wary.least_errors = 2;
  const std::vector<Case> cases = {
      {"one member", {{0.5}}, {1}},
      {"one that is better at every row", {{0.2}, {0.6}}, {0, 1}},
      {"one that is worse at every row", {{0.6}, {0.2}}, {1, 0}},
      {"two that are each right at half the rows", {{0.9, 0.1}, {0.1, 0.9}}, {0.5, 0.5}},
      {"a quarter of the rows", {{1, 1, 1, 1e-9}, {1e-9, 1e-9, 1e-9, 1}}, {0.75, 0.25}},
      {"a useless one between two", {{0.9, 0.1}, {0.05}, {0.1, 0.9}}, {0.5, 0, 0.5}},
      {"one that is impossible at some rows", {{0.5}, {0.6, 0}}, {1, 0}},
      {"a gain within its error", {{0.5}, {0.6, 0.42}}, {1, 0}, wary},
      {"a gain beyond its error", {{0.5}, {0.6, 0.55}}, {0, 1}, wary},
      {"no mixing", {{0.9, 0.1}, {0.2, 0.9}}, {0, 1}, {.mixes = false, .least_errors = 1}},
      {"no mixing, and a tie",
       {{0.9, 0.1}, {0.1, 0.9}},
       {1, 0},
       {.mixes = false, .least_errors = 1}},
  };
  for (const Case& c : cases) {
    std::vector<Vector> scores;
    scores.reserve(c.members.size());
    for (const auto& member : c.members) scores.push_back(Repeating(member, 1000));
    const Vector weights = Weigh(Independent(1000), scores, c.recipe).weights;
    for (Index k = 0; const double expected : c.weights)
      EXPECT_NEAR(weights[k++], expected, expected == 0 ? 0 : 1e-3) << c.what;
  }
}

TEST(Weighing, KeepsNoMemberForOneOutlier) {
  std::vector<Vector> scores = {Repeating({0.01}, 500), Repeating({0.5}, 500)};
  scores[1][7] = -1e4;
  EXPECT_EQ(Weigh(Independent(500), scores, kMixing).weights[0], 0);
}

TEST(Weighing, ReportsNoMoreThanTheMixtureScores) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const auto n = static_cast<Index>(5 + random.Below(300));
    std::vector<Vector> scores(1 + random.Below(5));
    for (Vector& own : scores)
      own = Vector::NullaryExpr(
          n, [&, spread = random.Uniform()] { return spread * random.Normal(); });
    const Weighing weighing = Weigh(Independent(n), scores, kMixing);
    Vector mixed = Vector::Zero(n);
    for (Index k = 0; const Vector& own : scores)
      mixed.array() += weighing.weights[k++] * own.array().exp();
    const auto free_weights = static_cast<double>((weighing.weights.array() > 0).count() - 1);

    EXPECT_NEAR(weighing.weights.sum(), 1, 1e-12) << seed;
    EXPECT_GE(weighing.weights.minCoeff(), 0) << seed;
    EXPECT_NEAR(weighing.scores.sum(), mixed.array().log().sum() - (free_weights / 2), 1e-8)
        << seed;
  }
}

TEST(Gain, HasTheTextbookErrorOfAMean) {
  const Gain gain(Independent(4), Vector{{1, 2, 3, 6}}, Vector::Zero(4));
  EXPECT_DOUBLE_EQ(gain.mean, 3);
  EXPECT_DOUBLE_EQ(gain.error, std::sqrt(14.0 / 3 / 4));
}

TEST(Gain, CountsClustersAndNotRows) {
  ScoredRows rows = Independent(12);
  rows.clusters = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  const Gain gain(rows, Vector{{1, 2, 3, 6}}.replicate(3, 1), Vector::Zero(12));
  EXPECT_DOUBLE_EQ(gain.error, std::sqrt(14.0 / 3 / 4));
}

TEST(Gain, TakesACountForSoManyRows) {
  const Gain counted({Vector{{3, 1, 2}}, Vector{{3, 1, 2}}}, Vector{{1, 5, 2}}, Vector::Zero(3));
  const Gain spelled_out(Independent(6), Vector{{1, 1, 1, 5, 2, 2}}, Vector::Zero(6));
  EXPECT_DOUBLE_EQ(counted.mean, spelled_out.mean);
  EXPECT_DOUBLE_EQ(counted.error, spelled_out.error);
  EXPECT_DOUBLE_EQ(counted.observations, 6);
}

}  // namespace
}  // namespace gpserve
