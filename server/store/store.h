#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/backend.h"

namespace gpserve::server {

// Versions and aliases, shared by any number of servers. docs/operations.md has the layouts.
// Every change is one atomic step, so readers take no lock and a crash needs no repair.
// While the store is lost, every method fails with STORE_UNAVAILABLE.
class Store {
 public:
  // A folder, or s3://BUCKET/PREFIX.
  explicit Store(const std::string& location);

  // A writer makes the store if it is absent, and tries each step that a change takes. Call it
  // first, before any thread starts.
  absl::Status Prepare(bool read_only) { return backend_->Prepare(read_only); }

  // Whether the store can be read, and is the one that was prepared. Once this has found a bucket
  // lost, the other methods fail without waiting, until this finds it again.
  absl::Status Check() const { return backend_->Check(); }

  // Whether an edit of the name stands a chance.
  absl::Status CheckEditable(const std::string& name) const;

  // Sorted. A name whose versions were all deleted is still among them.
  absl::StatusOr<std::vector<std::string>> Names() const;

  absl::StatusOr<Inventory> List(const std::string& name) const;

  // For each name, a text that changes with its inventory, or "" if it never had one. It costs far
  // less than listing them.
  absl::StatusOr<std::vector<std::string>> Tags(const std::vector<std::string>& names) const;

  absl::StatusOr<VersionFile> Open(const VersionId& id) const;

  // Runs `change` on what the name has now, and again if another server got there first.
  absl::Status Edit(const std::string& name, const Change& change) const;

  // Frees the space of a write that a crash cut short.
  absl::Status Tidy(const std::string& name) const;

 private:
  std::unique_ptr<Backend> backend_;
};

}  // namespace gpserve::server
