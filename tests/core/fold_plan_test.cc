// Which rows are held out together.
#include "core/data/fold_plan.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <vector>

namespace gpserve {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;

std::vector<Index> RowsOf(const std::vector<Piece>& pieces) {
  std::vector<Index> rows(pieces.size());
  std::ranges::transform(pieces, rows.begin(), &Piece::row);
  return rows;
}

TEST(FoldPlan, DealsRowsInTurnAndKeepsClustersWhole) {
  struct Case {
    const char* what;
    Clusters clusters;
    Index scored_rows;
    std::vector<int> folds;
  };
  constexpr int kNever = FoldPlan::kNever;
  const std::vector<Case> cases = {
      {"independent rows", {}, 6, {0, 1, 2, 0, 1, 2}},
      {"pairs", {7, 7, 8, 8, 9, 9}, 6, {0, 0, 1, 1, 2, 2}},
      {"one cluster among lone rows", {5, kAlone, 5, kAlone, kAlone, 5}, 6, {0, 1, 0, 2, 0, 0}},
      {"fewer clusters than folds", {1, 2, 1, 2, 1, 2}, 6, {0, 1, 0, 1, 0, 1}},
      {"rows that are never scored", {}, 3, {0, 1, 2, kNever, kNever, kNever}},
      {"the copy of a scored row", {4, 5, 6, 7, 5, 7}, 3, {0, 1, 2, kNever, 1, kNever}},
  };
  for (const Case& c : cases) {
    Random random(1);
    std::vector<int> folds;
    for (const Piece& piece :
         FoldPlan::Deal(Vector::Ones(6), c.clusters, 3, c.scored_rows, random).pieces)
      folds.push_back(piece.fold);
    EXPECT_THAT(folds, ElementsAreArray(c.folds)) << c.what;
  }
}

TEST(FoldPlan, ScoresEachObservationOnceAndNeverByItsOwnCluster) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const auto n = static_cast<Index>(1 + random.Below(60));
    const auto folds = static_cast<int>(2 + random.Below(9));
    const Vector counts = Vector::NullaryExpr(
        n, [&] { return std::floor(std::exp(7 * std::pow(random.Uniform(), 4))); });
    Clusters clusters(static_cast<size_t>(n));
    for (Index& cluster : clusters)
      cluster = random.Uniform() < 0.5 ? kAlone : static_cast<Index>(random.Below(8));
    const FoldPlan plan = FoldPlan::Deal(counts, clusters, folds, n, random);

    Vector scored = Vector::Zero(n);
    for (int fold = 0; fold < folds; ++fold) {
      Vector shares = Vector::Zero(n);
      std::set<Index> held_out;
      for (const Piece& piece : plan.Test(fold)) {
        scored[piece.row] += piece.share;
        shares[piece.row] += piece.share;
        held_out.insert(clusters[static_cast<size_t>(piece.row)]);
      }
      held_out.erase(kAlone);
      for (const Piece& piece : plan.Train(fold)) {
        shares[piece.row] += piece.share;
        EXPECT_FALSE(held_out.contains(clusters[static_cast<size_t>(piece.row)])) << seed;
      }
      EXPECT_TRUE(shares.isOnes(1e-12)) << seed;
    }
    EXPECT_TRUE(scored.isOnes(1e-12)) << seed;
  }
}

TEST(FoldPlan, SpreadsTheObservationsOfOneRowOverTheFolds) {
  Random random(1);
  const FoldPlan plan = FoldPlan::Deal(Vector{{100, 50'000}}, {}, 5, 2, random);
  ASSERT_EQ(plan.pieces.size(), 10);
  for (const Piece& piece : plan.pieces)
    EXPECT_NEAR(piece.share, 0.2, piece.row == 0 ? 0.15 : 0.01);
}

TEST(FoldPlan, ForecastsTheLatestRowsFromThoseBefore) {
  const Vector times{{3, 6, 1, NAN, 2, 7, 5, 4}};
  const FoldPlan plan = FoldPlan::Forward(times, Vector::Ones(8), 2, 8);
  EXPECT_THAT(RowsOf(plan.Test(0)), ElementsAre(5));
  EXPECT_THAT(RowsOf(plan.Test(1)), ElementsAre(1));
  EXPECT_THAT(RowsOf(plan.Train(1)), ElementsAre(0, 2, 3, 4, 6, 7));
}

TEST(FoldPlan, ThinsALongHistoryButKeepsItsLatestRows) {
  constexpr Index kRows = 14'000;
  FoldPlan plan =
      FoldPlan::Forward(Vector::LinSpaced(kRows, 1, kRows), Vector::Ones(kRows), 1, kRows);
  plan.most_learned = 3000;
  const std::vector<Index> learned = RowsOf(plan.Train(0));
  EXPECT_NEAR(static_cast<double>(learned.size()), 3000, 200);
  EXPECT_LT(learned.front(), 500);
  EXPECT_EQ(learned[learned.size() - 1000], plan.Test(0).front().row - 1000);
}

TEST(FoldPlan, NeverLearnsFromATimeAsLateAsOneThatItScores) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const auto n = static_cast<Index>(20 + random.Below(200));
    const size_t distinct = 2 + random.Below(40);
    const Vector times =
        Vector::NullaryExpr(n, [&] { return static_cast<double>(random.Below(distinct)); });
    const Vector weights = Vector::NullaryExpr(n, [&] { return 0.1 + random.Uniform(); });
    const FoldPlan plan = FoldPlan::Forward(times, weights, 3, n);
    ASSERT_GT(plan.folds, 0) << seed;
    for (int fold = 0; fold < plan.folds; ++fold) {
      ASSERT_FALSE(plan.Test(fold).empty() || plan.Train(fold).empty()) << seed;
      EXPECT_LT(times(RowsOf(plan.Train(fold))).maxCoeff(),
                times(RowsOf(plan.Test(fold))).minCoeff())
          << seed;
    }
  }
}

TEST(FoldPlan, HasNothingToForecastAtOneTime) {
  const FoldPlan plan = FoldPlan::Forward(Vector::Constant(5, 2), Vector::Ones(5), 3, 5);
  EXPECT_EQ(plan.folds, 0);
  EXPECT_THAT(plan.Test(0), IsEmpty());
}

}  // namespace
}  // namespace gpserve
