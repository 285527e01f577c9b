#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace gpserve::server {

// Turns references into versions from memory, which Refresh keeps in step with other replicas. No
// lock is held while the store is read, and while it cannot be read, what was last seen stands.
class Catalog {
 public:
  using BeforeChange = std::function<absl::Status(const std::string& name, const Inventory& before,
                                                  const Inventory& after)>;

  explicit Catalog(const Store& store) : store_(store) {}

  // It asks the store only if memory has no answer.
  absl::StatusOr<uint32_t> Resolve(const Reference& reference);

  // Never null, and it does not ask the store.
  std::shared_ptr<const Inventory> LastSeen(const std::string& name) {
    return EntryOf(name).inventory;
  }

  // Makes every later Resolve see what the store has now.
  absl::Status Look(const std::string& name);
  // The same without asking, from an editor that has just made a change.
  void Record(const std::string& name, Inventory inventory);

  // Reads again each known name that has changed. One for which `before_change` fails stays as it
  // was. Returns the first error.
  absl::Status Refresh(const BeforeChange& before_change);
  std::chrono::microseconds TimeBetweenRefreshes();
  // Whether the store has kept Refresh waiting, and has not answered it in good time since.
  bool StoreIsSlow() const { return Time::clock::now() > slow_after_.load(); }

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Entry {
    bool IsCurrent(const std::string& tag) const { return settled && tag == inventory->tag; }

    std::shared_ptr<const Inventory> inventory = std::make_shared<const Inventory>();
    Time as_of;  // It has every change that was made before this.
    Time tag_noticed;
    bool settled = true;  // whether any later change must have another tag
  };

  Entry EntryOf(const std::string& name);
  absl::Status Read(const std::string& name, const BeforeChange& before_change);
  void Remember(const std::string& name, Inventory inventory, Time as_of);

  const Store& store_;
  std::atomic<Time> slow_after_ = Time::max();
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace gpserve::server
