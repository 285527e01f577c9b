#pragma once

#include <string>
#include <vector>

#include "gpserve/v1/gpserve.pb.h"

// What a ModelInfo says of the parts of its model, in plain words. Each string is about one part.

namespace gpserve::client {

std::vector<std::string> TreesOfParts(const v1::ModelInfo& model);
std::vector<std::string> PlansOfParts(const v1::ModelInfo& model);
std::vector<std::string> HyperparametersOfParts(const v1::ModelInfo& model);

}  // namespace gpserve::client
