#pragma once

#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::server {

// Takes out of a description whatever could be the cell of one training row, or of a few. It works
// on the stored description, so it protects the models of every release alike.
void Redact(v1::ModelInfo& model);

}  // namespace gpserve::server
