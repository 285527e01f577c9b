#pragma once

#include <string_view>

#include "server/http/json_scanner.h"

// The ways in which clients of the Open Inference Protocol encode the cells of their tensors.
namespace gpserve::server {

// Null if `object` lacks it, or is no object.
const Json& Member(const Json& object, const char* key);

bool IsNumericType(std::string_view datatype);

// The request, in which each input has its cells as plain JSON in "data". `header_length` is the
// header Inference-Header-Content-Length: unless it is empty, binary tensors follow so many bytes
// of JSON.
absl::StatusOr<Json> ParseInferenceRequest(std::string_view body, std::string_view header_length,
                                           Call& call);

}  // namespace gpserve::server
