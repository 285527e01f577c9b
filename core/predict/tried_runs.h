#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/math/matrix.h"

namespace gpserve {

// A set of rows of features, in which rows that all but agree are the same.
class TriedRuns {
 public:
  void Add(Features rows) {
    for (Index i = 0; i < rows.rows(); ++i) runs_.emplace_back(rows.row(i).sum(), rows.row(i));
    std::ranges::stable_sort(runs_, {}, &Run::first);
  }

  bool Has(Features row) const {
    constexpr float kSameRun = 1e-3F;  // the distance, summed over the features
    const float sum = row.sum();
    auto run = std::ranges::lower_bound(runs_, sum - kSameRun, {}, &Run::first);
    for (; run != runs_.end() && run->first <= sum + kSameRun; ++run) {
      if ((run->second - row).lpNorm<1>() < kSameRun) return true;
    }
    return false;
  }

  bool HasRepeats() const {
    return std::ranges::adjacent_find(runs_, [](const Run& a, const Run& b) {
             return a.second == b.second;
           }) != runs_.end();
  }

 private:
  using Run = std::pair<float, Eigen::RowVectorXf>;

  std::vector<Run> runs_;  // by the sum of their features
};

}  // namespace gpserve
