#pragma once

#include <string>

#include "absl/status/status.h"

namespace gpserve::server {

inline constexpr size_t kLongestErrorMessage = 1024;
inline constexpr size_t kLongestErrorColumn = 256;

// An error as it is sent. Both parts are short, because clients refuse long trailers.
struct WireError {
  std::string message;
  std::string details;  // a serialised google.rpc.Status with one ErrorInfo
};

WireError ToWire(const absl::Status& error);

}  // namespace gpserve::server
