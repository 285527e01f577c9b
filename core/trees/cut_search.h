#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/trees/bins.h"

namespace gpserve {

// The gradient of a log likelihood in one output, and minus its second derivative.
struct Pull {
  float gradient = 0;
  float curvature = 0;

  void operator+=(Pull other) {
    gradient += other.gradient;
    curvature += other.curvature;
  }
};

// The cuts of an axis that one tree may choose: one in each 2^shift. The phase says which.
struct SampledAxis {
  Index axis = 0;
  int shift = 0;
  int phase = 0;

  // Of the bins between those cuts.
  int CoarseBin(int bin) const { return (bin + phase) >> shift; }
  Index FineCut(Index coarse_cut) const { return ((coarse_cut + 1) << shift) - phase - 1; }
};

// The rows and the axes that one tree chooses its cuts from.
struct TreeSample {
  std::vector<int32_t> rows;
  std::vector<Pull> pulls;  // of each of those
  std::vector<SampledAxis> axes;
};

// Chooses the cuts of symmetric trees, level by level, from histograms. It keeps its memory from
// tree to tree.
class CutSearch {
 public:
  struct Found {
    Cut cut;
    Index axis = 0;
    double gain = 0;
  };

  // Each node's value is shrunk towards its parent's, as if by `ridge` more curvature. Each axis's
  // gains are multiplied by a lognormal of spread `jitter`, so that trees differ.
  CutSearch(const BinnedRows& binned, float ridge, double jitter, Job& job = Job::Inline())
      : binned_(binned),
        ridge_(ridge),
        jitter_(jitter),
        job_(job),
        leaf_of_row_(static_cast<size_t>(binned.by_row.rows())) {}

  std::vector<Found> Grow(const TreeSample& sample, Index depth, Random& random);
  // In the last tree, of every row.
  const std::vector<uint8_t>& leaf_of_row() const { return leaf_of_row_; }

 private:
  using Plane = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  // Calls task(first, count) for runs of the sampled axes, on all threads.
  void ForAxes(const TreeSample& sample, absl::FunctionRef<void(size_t, size_t)> task);
  void CountRoot(const TreeSample& sample, size_t first_axis, size_t axes);
  bool PickSmallerSide(const TreeSample& sample, Index nodes);
  void Count(const TreeSample& sample, Index nodes, size_t first_axis, size_t axes);
  void Accumulate(const TreeSample& sample, Index node, Index into);
  void AddGains(Index node, Index nodes);
  void ScoreChildren(const TreeSample& sample, Index nodes);
  // The place of its axis in the sample, and the cut's on that axis.
  std::pair<size_t, Index> BestCut(Random& random) const;
  void Route(Index axis, Index cut, Index nodes);

  const BinnedRows& binned_;
  float ridge_;
  double jitter_;
  Job& job_;
  std::vector<uint8_t> leaf_of_row_;

  // Each sampled axis has a cell for all the rows, and then one for those that pass each cut.
  std::vector<Index> first_cells_;
  // For each run of sampled axes, the bin of each sampled row on each of them.
  std::vector<uint8_t> bins_;
  std::vector<int32_t> picked_;  // places in the sample
  std::vector<Pull> histogram_;  // node after node; it is left all 0
  // Sums, with a row for each node and a column for each cell.
  Plane gradients_;
  Plane curvatures_;
  Eigen::ArrayXf values_;  // of each node
  Eigen::ArrayXf gains_;   // of each cell, padded
};

}  // namespace gpserve
