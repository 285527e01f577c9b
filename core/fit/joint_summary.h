#pragma once

#include <vector>

#include "core/fit/joint_table.h"

namespace gpserve {

// That of a chain, from those of each target alone, and of the conditional models that it kept.
// `gain` is how much those lower the held-out loss.
FitSummary JointSummary(const JointTable& table, std::vector<FitSummary> alone,
                        std::vector<FitSummary> conditionals, double gain);

}  // namespace gpserve
