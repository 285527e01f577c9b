#pragma once

#include "core/fit/joint_table.h"
#include "core/joint/chain.h"

namespace gpserve {

struct FittedChain {
  Chain chain;
  FitSummary summary;
};

// Fits each target alone, and each but the first given the earlier ones too.
absl::StatusOr<FittedChain> FitChain(JointTable& table, size_t memory_bytes, Job& job);

}  // namespace gpserve
