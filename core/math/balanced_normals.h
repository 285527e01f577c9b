#pragma once

#include "core/math/matrix.h"

namespace gpserve {

// Draws of independent standard normals, a few of which stand for many. Each is followed by its
// negative, and in each run of this many, the first 32 variables have exactly the right covariance,
// as do the next 32, and so on.
inline constexpr Index kBalancedDraws = 64;

// The `draw`-th value of every variable. Draws repeat after 1,024, and there are 288 variables.
std::span<const float> BalancedNormals(Index draw);

}  // namespace gpserve
