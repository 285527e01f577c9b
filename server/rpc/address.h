#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server {

// Where to listen: a port, of which 0 is any free one, or a socket file, as "unix:PATH".
struct Address {
  std::string host;  // an IPv6 address keeps its brackets
  int port = 0;

  static absl::StatusOr<Address> Parse(const std::string& text);

  bool IsSocketFile() const { return host.starts_with("unix:"); }
  // No name but "localhost" counts, because what a name resolves to can change.
  bool IsLoopback() const;

  std::string ToString() const { return IsSocketFile() ? host : host + ":" + std::to_string(port); }
};

}  // namespace gpserve::server
