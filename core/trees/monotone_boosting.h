#pragma once

#include <span>

#include "core/trees/boosting.h"

namespace gpserve {

// As Boost, with one output. That never falls along a feature whose direction is 1, and never rises
// along one whose direction is -1.
Boosted BoostMonotone(const TrainingSet& set, const Vector& targets, Index classes,
                      std::span<const int> directions, const BoostingRecipe& recipe, Random& random,
                      Job& job);

// Moves the leaves of a symmetric tree, the heavy ones least, until they keep to the direction of
// each level's cut.
void OrderLeaves(std::span<const int> directions, std::span<const float> weights,
                 std::span<float> leaves);

}  // namespace gpserve
