#pragma once

#include <vector>

#include "core/api/summary.h"
#include "core/math/matrix.h"

namespace gpserve {

// Judges Markov chains of equal length, each with a row for each draw and a column for each watched
// quantity. It reports the worst split R-hat and the least effective sample size, both of the
// draws' normal scores, so that heavy tails cannot hide a fault. Quantities that never vary are
// ignored. Chains of fewer than four draws, or with a value that is not finite, have not converged.
McmcSummary Diagnose(const std::vector<Matrix>& chains);

}  // namespace gpserve
