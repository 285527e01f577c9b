#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace gpserve::server {

// Turns references into versions from memory. A name is read from the store again when it is asked
// for after half a second, or when memory has no answer and its folder may have changed. That is
// all that keeps replicas in step. While the store cannot be read, what was last seen stands.
class Catalog {
 public:
  explicit Catalog(const Store& store) : store_(store) {}

  absl::StatusOr<uint32_t> Resolve(const Reference& reference);

  // Never null, and it touches no file.
  std::shared_ptr<const Inventory> LastSeen(const std::string& name);

  // Makes every later Resolve see what the store has now.
  void Expire(const std::string& name);
  // The same after a change, whose outcome is remembered in case the store is lost next.
  void Record(const std::string& name, const Inventory& inventory);

 private:
  struct Entry;

  template <typename Use>
  auto WithEntry(const std::string& name, const Use& use);

  const Store& store_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace gpserve::server
