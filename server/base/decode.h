#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "server/base/budget.h"

namespace gpserve::server {

// Parses untrusted bytes. Two bytes on the wire can become two hundred in memory, so it first grows
// `memory` by what the message and one copy of it in core's types will take. An enumerator that the
// .proto does not have is INVALID_ARGUMENT.
absl::Status Decode(std::string_view bytes, Lease& memory, google::protobuf::Message& message);

}  // namespace gpserve::server
