#pragma once

#include <cstdint>
#include <span>

// The vector loops of the search for cuts.

namespace gpserve {

// A node of a tree, with the sums over its rows that pass each cut. Their memory is padded.
struct NodeSums {
  const float* gradients = nullptr;
  const float* curvatures = nullptr;
  float value = 0;      // that both its children start from
  float left_over = 0;  // the gradient of all its rows at that value
  float whole = 0;      // their curvature, with the ridge
};

// Adds what each cut would gain in the node. The length of `gains` is padded.
void AddGainsOfCuts(const NodeSums& node, float ridge, std::span<float> gains);

// Adds `step` to the leaf of each row whose bin lies from `low` to `high`.
void RouteRows(const uint8_t* bins, uint8_t low, uint8_t high, uint8_t step,
               std::span<uint8_t> leaves);

}  // namespace gpserve
