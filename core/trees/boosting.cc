#include "core/trees/boosting.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "core/data/fold_plan.h"
#include "core/trees/booster.h"
#include "core/trees/monotone_boosting.h"

namespace gpserve {
namespace {

constexpr Index kRoundsAtOnce = 8;
constexpr Index kRoundsOfATask = 4;

// The members as they stood when their held-out loss was least.
struct Best {
  double loss = 0;
  Index rounds = 0;
  FloatMatrix held_out;  // of each piece
  Vector gains;          // of each axis
};

Best GrowInStep(std::vector<Booster>& members, const std::vector<Booster::Fold>& folds,
                TreeLoss& loss, const BoostingRecipe& recipe, Job& job) {
  Vector totals(std::ssize(members));
  std::vector<std::mutex> growing(members.size());
  const auto grow = [&](Index rounds) {
    // Tasks are short, so that threads share the work evenly however few the members are.
    job.For(rounds / kRoundsOfATask * totals.size(), [&](Index task) {
      const size_t m = static_cast<size_t>(task) % members.size();
      const std::scoped_lock lock(growing[m]);
      for (Index round = 0; round < kRoundsOfATask; ++round) {
        job.Checkpoint();
        members[m].AddTree();
      }
    });
    job.For(totals.size(), [&](Index task) {
      const auto m = static_cast<size_t>(task);
      totals[task] = loss.Total(folds[m].first, members[m].held_out_scores());
    });
    return loss.Conclude(totals.sum());
  };
  Best best{.loss = grow(0),
            .held_out = FloatMatrix(folds.back().first + folds.back().count, loss.outputs()),
            .gains = {}};
  for (Index rounds = kRoundsAtOnce; rounds <= recipe.most_rounds; rounds += kRoundsAtOnce) {
    const double started = job.Seconds();
    const double now = grow(kRoundsAtOnce);
    // More rounds must pay for their time, and for their place in the model.
    if (now < best.loss - (recipe.least_gain * loss.Unit(now) *
                           static_cast<double>(rounds - best.rounds))) {
      best.loss = now;
      best.rounds = rounds;
      best.gains.setZero(members.front().held_out_gains().size());
      for (size_t m = 0; m < members.size(); ++m) {
        best.held_out.middleRows(folds[m].first, folds[m].count) = members[m].held_out_scores();
        best.gains += members[m].held_out_gains();
      }
    }
    if (rounds >= best.rounds + (2 * kRoundsAtOnce) + (best.rounds / 16) ||
        !job.CanAfford(job.Seconds() - started))
      break;
  }
  return best;
}

std::vector<Tree> MeanOf(std::vector<Booster>& members, Index rounds,
                         const Eigen::RowVectorXf& start) {
  std::vector<Tree> trees;
  for (Booster& member : members)
    std::move(member.trees().begin(), member.trees().begin() + rounds, std::back_inserter(trees));
  for (Tree& tree : trees) tree.leaves /= static_cast<float>(members.size());
  trees.front().leaves.rowwise() += start;
  return trees;
}

}  // namespace

Boosted Boost(const TrainingSet& set, const Vector& targets, Index classes,
              const BoostingRecipe& recipe, Random& random, Job& job) {
  return BoostMonotone(set, targets, classes, /*directions=*/{}, recipe, random, job);
}

Boosted BoostMonotone(const TrainingSet& set, const Vector& targets, Index classes,
                      std::span<const int> directions, const BoostingRecipe& recipe, Random& random,
                      Job& job) {
  std::vector<Piece> pieces =
      (recipe.held_out == RowKind::kLater
           ? FoldPlan::Blocked(set, recipe.members, recipe.rows, random)
           : FoldPlan::Of(set, recipe.held_out, recipe.members, recipe.rows, random))
          .pieces;
  std::erase_if(pieces, [&](const Piece& piece) { return piece.row >= recipe.rows; });
  std::ranges::stable_sort(pieces, {}, &Piece::fold);
  std::vector<Index> rows;
  Vector weights(pieces.size());
  std::vector<Booster::Fold> folds(static_cast<size_t>(recipe.members));
  for (const auto& [row, fold, share] : pieces) {
    weights[std::ssize(rows)] = share * set.weights[row];
    rows.push_back(row);
    ++folds[static_cast<size_t>(fold)].count;
  }
  if (folds.back().count == 0) return {};
  for (size_t m = 1; m < folds.size(); ++m)
    folds[m].first = folds[m - 1].first + folds[m - 1].count;

  const BinnedRows binned(set, rows, recipe.bins, job);
  if (binned.axes.empty()) return {};
  TreeLoss loss(targets(rows), weights, classes);
  std::vector<Booster> members;
  members.reserve(folds.size());
  for (const Booster::Fold fold : folds)
    members.emplace_back(binned, loss, recipe, fold, Random(random.Bits()),
                         std::max(job.threads() / recipe.members, 1), directions);
  const Best best = GrowInStep(members, folds, loss, recipe, job);
  if (best.rounds == 0) return {};

  Boosted boosted{nullptr, Matrix::Zero(set.rows(), loss.outputs()),
                  Vector::Zero(set.dimensions())};
  for (Index a = 0; const BinnedRows::Axis& axis : binned.axes) {
    const double each = best.gains[a++] / loss.weight() / static_cast<double>(axis.cuts.size());
    for (const Cut& cut : axis.cuts) boosted.gains[cut.feature] += each;
  }
  // The mean of the members has less variance than each, so it can bear a little more fitting.
  const Index rounds = std::min(std::ssize(members.front().trees()), best.rounds * 5 / 4);
  boosted.forest = std::make_shared<Forest>(MeanOf(members, rounds, loss.Start()),
                                            Range::Of(set.x, boosted.gains));
  for (Index i = 0; const Piece& piece : pieces)
    boosted.held_out.row(piece.row) += piece.share * best.held_out.row(i++).cast<double>();
  ForBlocks(job, set.rows() - recipe.rows, 1024, [&](Index first, Index count) {
    boosted.held_out.middleRows(recipe.rows + first, count) =
        boosted.forest->At(set.x.middleRows(recipe.rows + first, count));
  });
  return boosted;
}

}  // namespace gpserve
