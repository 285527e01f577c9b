#pragma once

#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"

namespace gpserve::server {

// An OpenAPI 3.0 description of some methods of the API, with the comments of the .proto.
std::string DescribeAsOpenApi(
    const std::vector<const google::protobuf::MethodDescriptor*>& methods);

}  // namespace gpserve::server
