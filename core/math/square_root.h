#pragma once

#include "core/math/matrix.h"

namespace gpserve {

// Returns a matrix R with R R^T = a, for a positive semi-definite `a`. It has only as many columns
// as it takes to leave less than `tolerance` of every diagonal entry, so a singular matrix needs no
// jitter.
Matrix SquareRoot(Matrix a, double tolerance);

}  // namespace gpserve
