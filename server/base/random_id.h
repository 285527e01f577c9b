#pragma once

#include <random>
#include <string>

#include "absl/strings/str_format.h"

namespace gpserve::server {

inline constexpr size_t kRandomIdSize = 16;

// So many hexadecimal digits.
inline std::string RandomId() {
  std::random_device random;
  return absl::StrFormat("%08x%08x", random(), random());
}

}  // namespace gpserve::server
