#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server {

// Where to listen. Port 0 means any free one.
struct Address {
  std::string host;  // an IPv6 address keeps its brackets
  int port = 0;

  static absl::StatusOr<Address> Parse(const std::string& text);

  // No name but "localhost" counts, because what a name resolves to can change.
  bool IsLoopback() const;

  std::string ToString() const { return host + ":" + std::to_string(port); }
};

}  // namespace gpserve::server
