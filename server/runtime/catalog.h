#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace gpserve::server {

// Turns references into versions from memory. A name is read from the store again when it is asked
// for after half a second, or when memory has no answer. That is all that keeps replicas in step.
class Catalog {
 public:
  explicit Catalog(const Store& store) : store_(store) {}

  absl::StatusOr<uint32_t> Resolve(const Reference& reference);

  // Makes every later Resolve see what the store has now.
  void Forget(const std::string& name);

 private:
  struct Entry {
    std::mutex mutex;
    Inventory inventory;
    std::chrono::steady_clock::time_point expiry;
  };

  std::shared_ptr<Entry> EntryFor(const std::string& name);

  const Store& store_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace gpserve::server
