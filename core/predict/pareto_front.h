#pragma once

#include <span>
#include <vector>

#include "core/predict/aim.h"

namespace gpserve {

// The runs that no other beats in every goal, among those that probably meet the requirements.
// Each counts by its mean. What they do not dominate is kept as boxes, over which the expected gain
// in hypervolume has a closed form. For one goal that is expected improvement.
class ParetoFront {
 public:
  // It borrows the aims.
  ParetoFront(std::span<const Aim> aims, const std::vector<Assessment>& runs);

  void Add(const Assessment& run);
  double ExpectedGain(const Assessment& candidate) const;

 private:
  // Its ends in each goal, as indices of edges.
  struct Box {
    std::vector<size_t> low;
    std::vector<size_t> high;
  };

  // The levels of the goals, each times its direction.
  Eigen::ArrayXd HeightsOf(const Assessment& run) const;

  std::span<const Aim> aims_;
  size_t goals_;
  // For each goal, some heights: infinity, that from which volume counts, and those of the runs.
  std::vector<std::vector<double>> edges_;
  std::vector<Box> boxes_;
};

}  // namespace gpserve
