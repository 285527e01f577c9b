#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/names.h"

namespace gpserve::server {

// What the store has under one name.
struct Inventory {
  std::set<uint32_t> versions;
  std::map<std::string, uint32_t> aliases;
  uint32_t last_used = 0;  // the highest version that there ever was
  // Of the versions for which the store knows it without reading their files.
  std::map<uint32_t, std::string> request_ids;

  // What Store::Tags said when this was read. Changes within the resolution may share a tag.
  std::string tag;
  std::chrono::milliseconds tag_resolution{};

  absl::StatusOr<uint32_t> Find(const Reference& reference) const;
};

}  // namespace gpserve::server
