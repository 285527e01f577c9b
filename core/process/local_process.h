#pragma once

#include <vector>

#include "core/process/process.h"

namespace gpserve {

// The rows of each neighbourhood.
using Neighbourhoods = std::vector<std::vector<Index>>;

// Halves the rows, where they spread most in the kernel's metric, until each part has about `size`.
Neighbourhoods SplitIntoNeighbourhoods(Features x, const Vector& inverse_lengths, Index size);

// An independent exact GP in each neighbourhood. Its evidence sees detail that a few anchors would
// miss, at a cost that is linear in the rows. It serves to learn a kernel, and cannot be expanded.
// The rows and the neighbourhoods must outlive it.
std::unique_ptr<Process> LocalProcess(const Covariance& covariance, Features x,
                                      const Neighbourhoods& neighbourhoods, Job& job);

}  // namespace gpserve
