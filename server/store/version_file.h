#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server {

// The stored bytes of one version, for one thread to read.
struct VersionFile {
  // Gives fewer bytes only at the end.
  absl::StatusOr<std::string> Read(size_t offset, size_t count) const {
    if (offset >= size || count == 0) return "";
    return read(offset, std::min(count, size - offset));
  }

  std::string path;  // for messages
  size_t size = 0;
  std::string tag;  // differs if the version has been given another file
  std::function<absl::StatusOr<std::string>(size_t offset, size_t count)> read;
};

}  // namespace gpserve::server
