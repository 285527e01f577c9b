// The parts of boosting, each against a plain computation of the same thing.
#include "core/trees/boosting.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "core/api/failure.h"
#include "core/data/column_encoding.h"
#include "core/math/special.h"
#include "core/trees/cut_search.h"
#include "core/trees/tree_loss.h"

namespace gpserve {
namespace {

constexpr BoostingRecipe kRecipe{.members = 5,
                                 .rows = 600,
                                 .bins = 32,
                                 .depth = 4,
                                 .most_rounds = 200,
                                 .least_gain = 1e-5,
                                 .rate = 0.1,
                                 .ridge = 2,
                                 .jitter = 0.1,
                                 .sampled_rows = 400,
                                 .sampled_axes = 3};

// Three normal features, and the indicators of a column of four levels.
TrainingSet RandomSet(Index rows, Random& random) {
  TrainingSet set{FloatMatrix::Zero(rows, 7),
                  Vector::Ones(rows),
                  {0, 1, 2, 3, 3, 3, 3},
                  Vector::Zero(rows),
                  Vector::Ones(rows)};
  set.x.leftCols(3) = Normals<float>(rows, 3, random);
  for (auto row : set.x.rowwise()) row[3 + static_cast<Index>(random.Below(4))] = kIndicatorHeight;
  return set;
}

Index LeafOf(const std::vector<Cut>& cuts, const FloatMatrix& x, Index row) {
  Index leaf = 0;
  for (Index step = 1; const auto& [feature, threshold] : cuts) {
    leaf += x(row, feature) > threshold ? step : 0;
    step *= 2;
  }
  return leaf;
}

TEST(Forest, AddsUpTheLeavesThatWalkingEachTreeReaches) {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const auto up_to = [&](size_t most) { return 1 + static_cast<Index>(random.Below(most)); };
    const Index count = up_to(300);
    const Index outputs = trial % 2 == 0 ? 1 : up_to(20);
    const Index columns = 1 + up_to(50);
    const Index depth = 1 + (trial / 2 % Tree::kMostDepth);
    const FloatMatrix x = Normals<float>(up_to(100), columns, random);
    std::vector<Tree> trees(static_cast<size_t>(count));
    Matrix expected = Matrix::Zero(x.rows(), outputs);
    for (Tree& tree : trees) {
      for (int level = 0; level < depth; ++level)
        tree.cuts.push_back(
            {level == 0 ? columns - 1 : up_to(columns) - 1, static_cast<float>(random.Normal())});
      tree.leaves = Normals<float>(Index{1} << depth, outputs, random);
      for (Index i = 0; i < x.rows(); ++i)
        expected.row(i) += tree.leaves.row(LeafOf(tree.cuts, x, i)).cast<double>();
    }
    const Record saved = Forest(trees, Range::Of(x, Vector::Ones(columns))).Save();
    const Forest forest(RecordReader(saved), columns, outputs);
    EXPECT_LT((forest.At(x) - expected).cwiseAbs().maxCoeff(), 1e-4);
    EXPECT_EQ(Matrix(forest.At(x).topRows(1)), forest.At(x.topRows(1)));
    EXPECT_THROW(Forest(RecordReader(saved), 1, outputs), Failure);
  }
}

// What a last cut gains on the rows, by least squares.
double GainOf(const std::vector<Cut>& cuts, const TrainingSet& set) {
  const auto explained = [&](const std::vector<Cut>& used) {
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(Index{1} << used.size());
    Eigen::ArrayXd counts = sums + 1e-9;
    for (Index i = 0; i < set.rows(); ++i) {
      sums[LeafOf(used, set.x, i)] += set.targets[i];
      ++counts[LeafOf(used, set.x, i)];
    }
    return (sums.square() / counts).sum();
  };
  return explained(cuts) - explained({cuts.begin(), cuts.end() - 1});
}

TEST(CutSearch, FindsTheCutsThatTryingEveryOneFinds) {
  for (const uint64_t seed : {1, 2, 3, 4, 5}) {
    Random random(seed);
    TrainingSet set = RandomSet(200, random);
    set.targets = (set.x * Normals<float>(7, 1, random)).cast<double>().array().sin();
    TreeSample sample{.rows = std::vector<int32_t>(200), .pulls = {}, .axes = {}};
    std::iota(sample.rows.begin(), sample.rows.end(), 0);
    for (const double y : set.targets) sample.pulls.push_back({static_cast<float>(y), 1});
    const BinnedRows binned(set, {sample.rows.begin(), sample.rows.end()}, 16, Job::Inline());
    ASSERT_EQ(binned.axes.size(), 4);
    std::vector<Cut> offered;
    for (Index a = 0; const BinnedRows::Axis& axis : binned.axes) {
      const auto shift = static_cast<int>(axis.ordered && axis.cuts.size() > 4 ? seed % 3 : 0);
      const size_t stride = size_t{1} << shift;
      const size_t phase = random.Below(stride);
      sample.axes.push_back({a++, shift, static_cast<int>(phase)});
      for (size_t k = stride - phase - 1; k < axis.cuts.size(); k += stride)
        offered.push_back(axis.cuts[k]);
    }

    CutSearch search(binned, /*ridge=*/1e-4F, /*jitter=*/0);
    std::vector<Cut> cuts;
    for (const CutSearch::Found& found : search.Grow(sample, 4, random)) {
      cuts.emplace_back();
      double best = 0;
      for (const Cut& cut : offered) {
        cuts.back() = cut;
        best = std::max(best, GainOf(cuts, set));
      }
      cuts.back() = found.cut;
      EXPECT_NEAR(GainOf(cuts, set), best, 1e-2);
      EXPECT_NEAR(found.gain, best, 1e-2);
    }
    for (Index i = 0; const uint8_t leaf : search.leaf_of_row())
      EXPECT_EQ(leaf, LeafOf(cuts, set.x, i++));
  }
}

TEST(TreeLoss, OfClassesHasTheDerivativesThatDifferencesGive) {
  Random random(2);
  for (const Index classes : {2, 4}) {
    const TreeLoss loss(Vector::Ones(1), Vector::Constant(1, 0.7), classes);
    const FloatMatrix scores = Normals<float>(1, loss.outputs(), random);
    FloatMatrix derivatives(1, 2 * loss.outputs());
    loss.Differentiate(0, scores, derivatives);
    for (Index k = 0; k < loss.outputs(); ++k) {
      constexpr float kStep = 0.05F;
      const auto at = [&](float step) {
        FloatMatrix moved = scores;
        moved(0, k) += step;
        return loss.Total(0, moved);
      };
      EXPECT_NEAR(derivatives(0, k), (at(-kStep) - at(kStep)) / (2 * kStep), 1e-3);
      EXPECT_NEAR(derivatives(0, loss.outputs() + k),
                  (at(kStep) + at(-kStep) - (2 * at(0))) / Square(kStep), 1e-3);
    }
  }
}

TEST(Boost, GrowsTheSameTreesWhenEachMemberHasSeveralThreads) {
  Random random(4);
  TrainingSet set = RandomSet(70'000, random);
  set.targets = (set.x.col(0).array() > set.x.col(1).array()).cast<double>();
  BoostingRecipe recipe = kRecipe;
  recipe.members = 2;  // so that each holds out the whole of one run of rows
  recipe.rows = set.rows();
  recipe.sampled_rows = 20'000;
  recipe.most_rounds = 24;
  const auto held_out_on = [&](int threads) {
    Job job(threads);
    Random own(1);
    return Boost(set, set.targets, 2, recipe, own, job).held_out;
  };
  const Matrix alone = held_out_on(1);
  EXPECT_GT(((alone.array() > 0).cast<double>() == set.targets.array()).count(), 65'000);
  EXPECT_TRUE(held_out_on(6) == alone);
}

TEST(Boost, ScoresEachRowAsItWouldANewOneAndCreditsOnlyUsefulFeatures) {
  Random random(3);
  const auto draw = [&](Index rows) {
    TrainingSet set = RandomSet(rows, random);
    set.targets = (set.x.col(0).array() > 0.5F).cast<double>().matrix() +
                  Vector(Normals(rows, 1, random) / 2);
    return set;
  };
  const TrainingSet set = draw(1000);
  const TrainingSet fresh = draw(4000);
  const Boosted boosted = Boost(set, set.targets, 0, kRecipe, random, Job::Inline());
  const double on_fresh = (boosted.forest->At(fresh.x).col(0) - fresh.targets).squaredNorm() / 4000;
  EXPECT_LT(on_fresh, 0.28);
  const Vector squares = (boosted.held_out.col(0) - set.targets).cwiseAbs2();
  EXPECT_NEAR(squares.head(kRecipe.rows).mean(), on_fresh, 0.035);
  EXPECT_NEAR(squares.tail(400).mean(), on_fresh, 0.04);
  EXPECT_GT(boosted.gains[0], 10 * boosted.gains.tail(6).maxCoeff());
}

}  // namespace
}  // namespace gpserve
