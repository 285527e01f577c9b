#pragma once

#include <memory>
#include <vector>

#include "core/trees/boosting.h"
#include "core/trees/cut_search.h"
#include "core/trees/tree_loss.h"

namespace gpserve {

// One member of a forest as it grows. It learns from all the binned rows but one run of them, by
// which it is judged.
class Booster {
 public:
  struct Fold {
    Index first = 0;
    Index count = 0;
  };

  // It borrows the first three, and any directions, which are as for BoostMonotone. Its trees are
  // the same on any number of threads.
  Booster(const BinnedRows& binned, const TreeLoss& loss, const BoostingRecipe& recipe,
          Fold held_out, Random random, int threads, std::span<const int> directions = {});

  void AddTree();

  std::vector<Tree>& trees() { return trees_; }
  ConstView<float> held_out_scores() const {
    return scores_.middleRows(held_out_.first, held_out_.count);
  }
  // For each axis, how far its cuts have lowered the total loss of the held-out rows.
  const Vector& held_out_gains() const { return held_out_gains_; }

 private:
  // A run of rows, which one thread takes at a time.
  struct Block {
    Index first;
    Index count;
    Fold held_out;  // those of its own rows that are, counted from its first
    Random random;
    TreeSample sample = {};
    // The sums of each leaf's derivatives.
    FloatMatrix learned_sums = {};
    FloatMatrix held_out_sums = {};
  };

  Random& random() { return blocks_.front().random; }
  void ForEachBlock(absl::FunctionRef<void(Block&)> task);
  Index ChooseOutput();
  void SampleRows(Index output, Block& block) const;
  void SampleRows(Index output);
  void SumLeaves(Index leaves, Block& block) const;
  void SampleAxes();
  float Rate() const;
  FloatMatrix FitLeaves(const std::vector<CutSearch::Found>& cuts);

  const BinnedRows& binned_;
  const TreeLoss& loss_;
  const BoostingRecipe& recipe_;
  Fold held_out_;
  std::vector<Block> blocks_;
  std::unique_ptr<Job> job_;
  std::span<const int> directions_;
  CutSearch search_;

  FloatMatrix scores_;
  FloatMatrix derivatives_;
  TreeSample sample_;
  std::vector<Tree> trees_;
  Vector recent_gains_;  // of each axis, on the rows that it learns from
  Vector held_out_gains_;
};

}  // namespace gpserve
