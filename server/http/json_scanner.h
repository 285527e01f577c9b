#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "nlohmann/json.hpp"
#include "server/rpc/call.h"

namespace gpserve::server {

using Json = nlohmann::json;

// Is told the parts of a JSON text, in order. It may move from what it is given.
class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;

  virtual absl::Status Open(bool is_array) = 0;
  virtual absl::Status Close() = 0;
  virtual absl::Status Key(std::string& key) = 0;
  virtual absl::Status Scalar(Json& value) = 0;
};

// Every request's body is read by this, and must be an object. It stops at the first error, at
// nesting that no request needs, and when the call is abandoned.
absl::Status ScanJson(std::string_view text, Call& call, JsonVisitor& visitor);

// The whole tree, charged to the call as it grows.
absl::StatusOr<Json> ParseJson(std::string_view text, Call& call);

}  // namespace gpserve::server
