#pragma once

#include "absl/status/statusor.h"
#include "core/model/model.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::server {

// DAMAGED_MODEL unless a fit of this model could have described it so. Handlers take a model's
// classes and columns from its description, and the checksums do not tie the two together.
absl::StatusOr<v1::ModelInfo> CheckedDescription(v1::ModelInfo description, const Signature& model);

}  // namespace gpserve::server
