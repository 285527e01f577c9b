#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/density/density_model.h"
#include "core/models/regression/regression.h"

namespace gpserve {

// The joint draws that the query asks for, in the target's units, each with a value for each of the
// `count` rows. Draws from the posterior have the mean and the variance of Regression::Latent.
absl::StatusOr<std::vector<std::vector<double>>> DrawFunctions(const DensityModel::Parts& parts,
                                                               const Regression& estimator,
                                                               const Table& rows, size_t count,
                                                               const DensityQuery& query);

}  // namespace gpserve
