#pragma once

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

  // It borrows the first three, and any directions, which are as for BoostMonotone.
  Booster(const BinnedRows& binned, const TreeLoss& loss, const BoostingRecipe& recipe,
          Fold held_out, Random random, std::span<const int> directions = {});

  void AddTree();

  std::vector<Tree>& trees() { return trees_; }
  ConstView<float> held_out_scores() const {
    return scores_.middleRows(held_out_.first, held_out_.count);
  }
  // For each axis, how far its cuts have lowered the total loss of the held-out rows.
  const Vector& held_out_gains() const { return held_out_gains_; }

 private:
  Index ChooseOutput();
  void SampleRows(Index output);
  void SampleAxes();
  float Rate() const;
  FloatMatrix FitLeaves(const std::vector<CutSearch::Found>& cuts);

  const BinnedRows& binned_;
  const TreeLoss& loss_;
  const BoostingRecipe& recipe_;
  Fold held_out_;
  Random random_;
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
