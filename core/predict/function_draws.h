#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/predict/density_estimator.h"

namespace gpserve {

// The joint draws that the query asks for, in the target's units, each with a value for each of the
// `count` rows. Draws from the posterior have the mean and the variance of LatentFunction::Latent.
absl::StatusOr<std::vector<std::vector<double>>> DrawFunctions(const LatentFunction& function,
                                                               const InputSpace& inputs,
                                                               const TargetShape& shape,
                                                               const Table& rows, size_t count,
                                                               const DensityQuery& query);

}  // namespace gpserve
