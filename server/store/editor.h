#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "server/store/inventory.h"

namespace gpserve::server {

// Changes one name. A change is durable when its method returns, and is made only if no other
// editor has changed the name since `inventory` was read.
class Editor {
 public:
  virtual ~Editor() = default;

  const Inventory& inventory() const { return inventory_; }

  // Stores a file as the next version.
  absl::StatusOr<uint32_t> Add(std::string_view bytes, const std::string& request_id);

  // Stores a file as a version that is absent.
  absl::Status Insert(uint32_t version, std::string_view bytes, const std::string& request_id);

  // Keeps Add from using the numbers up to this one.
  absl::Status Reserve(uint32_t last_used);

  // Refuses, and deletes nothing, if an alias names one of them.
  absl::Status Delete(const std::set<uint32_t>& versions);

  // Version 0 removes the alias.
  absl::Status SetAlias(const std::string& alias, uint32_t version);

  // Makes durable whatever a server did here just before it was killed.
  virtual absl::Status Sync() const = 0;

 protected:
  explicit Editor(Inventory inventory) : inventory_(std::move(inventory)) {}

 private:
  // Each takes the store from `inventory` to `next`.
  virtual absl::Status WriteVersion(const Inventory& next, uint32_t version,
                                    std::string_view bytes) = 0;
  virtual absl::Status WriteDeletion(const Inventory& next, const std::set<uint32_t>& versions) = 0;
  virtual absl::Status WriteAlias(const Inventory& next, const std::string& alias) = 0;

  Inventory inventory_;
};

// It must return the first error that its editor gives it.
using Change = std::function<absl::Status(Editor&)>;

}  // namespace gpserve::server
