#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// The table that a request's "rows" fill, or null if it has none.
const google::protobuf::FieldDescriptor* MainTable(const google::protobuf::Descriptor& request);

// Reads a request in the standard mapping. Beyond that, "rows" or any table may be a list of
// objects. Returns whether the main table was.
absl::StatusOr<bool> ReadJsonRequest(std::string_view body, Call& call,
                                     google::protobuf::Message& request);

}  // namespace gpserve::server
