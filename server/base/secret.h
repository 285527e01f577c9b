#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server {

// The file that a flag names, which may be a pipe, or nothing for no path. An empty file is an
// error: it must not pass for an absent flag, which would turn a protection off.
absl::StatusOr<std::string> ReadSecret(const std::string& flag, const std::string& path);

}  // namespace gpserve::server
