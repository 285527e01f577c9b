#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "server/http/exchange.h"

namespace gpserve::server {

// The HTTP statuses that have no equivalent in gRPC.
enum class HttpStatus : uint16_t {
  kMethodNotAllowed = 405,
  kRequestTimeout = 408,
  kUnsupportedMediaType = 415,
  kHeadTooLarge = 431,
};

// The same error, to be sent with this status.
absl::Status WithHttpStatus(HttpStatus status, absl::Status error);

absl::Status NoSuchPath(const Exchange& exchange);
absl::Status RequireMethod(Exchange& exchange, const std::string& method);

// The body has what gRPC's status and its details would, in a form that suits the Open Inference
// Protocol too.
void RespondWithError(Exchange& exchange, const absl::Status& error);

}  // namespace gpserve::server
