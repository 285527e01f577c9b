#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "server/rpc/call.h"

// Protobuf's standard mapping of the API's messages, in blocks, so that it stays within a call's
// memory and stops when the call is abandoned.
namespace gpserve::server {

// The text must have passed ScanJson.
absl::Status FromStandardJson(std::string_view text, Call& call,
                              google::protobuf::Message& message);

absl::StatusOr<std::string> ToStandardJson(const google::protobuf::Message& message, Call& call);

}  // namespace gpserve::server
