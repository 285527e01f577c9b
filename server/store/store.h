#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/files.h"
#include "server/store/names.h"
#include "server/store/volume.h"

// Versions and aliases on disk, shared by any number of servers. docs/operations.md has the layout.
// Every change is one atomic step in a folder, so readers take no lock and a crash needs no repair.
namespace gpserve::server {

// What the store has under one name.
struct Inventory {
  std::set<uint32_t> versions;
  std::map<std::string, uint32_t> aliases;
  uint32_t last_used = 0;  // the highest version that there ever was

  absl::StatusOr<uint32_t> Find(const Reference& reference) const;
};

// The sole right to change one name. A change is on disk when its method returns.
class Editor {
 public:
  const Inventory& inventory() const { return inventory_; }

  // Stores a file as the next version.
  absl::StatusOr<uint32_t> Add(std::string_view bytes);

  // Refuses, and deletes nothing, if an alias names one of them.
  absl::Status Delete(const std::set<uint32_t>& versions);

  // Version 0 removes the alias.
  absl::Status SetAlias(const std::string& alias, uint32_t version);

  // Makes durable whatever a server did here just before it was killed.
  absl::Status Sync() const { return SyncFolder(folder_); }

 private:
  friend class Store;
  Editor(std::string folder, File lock, Inventory inventory)
      : folder_(std::move(folder)), lock_(std::move(lock)), inventory_(std::move(inventory)) {}

  absl::Status MoveMarker(std::string_view label, uint32_t version) const;

  std::string folder_;
  File lock_;
  Inventory inventory_;
};

// While its volume is lost, every method fails with STORE_UNAVAILABLE.
class Store {
 public:
  explicit Store(const std::string& folder) : volume_(folder + "/models") {}

  absl::Status Prepare(bool read_only) { return volume_.Prepare(read_only); }
  absl::Status Check() const { return volume_.Check(); }

  // Whether an edit of the name stands a chance.
  absl::Status CheckEditable(const std::string& name) const;

  // Sorted. A name whose versions were all deleted is still among them.
  absl::StatusOr<std::vector<std::string>> Names() const;

  absl::StatusOr<Inventory> List(const std::string& name) const;
  // When the name's inventory last changed, or 0 if it never had one. It costs far less than List.
  absl::StatusOr<std::chrono::nanoseconds> ChangeTime(const std::string& name) const;
  absl::StatusOr<File> Open(const VersionId& id) const;

  // Waits for other editors of the name.
  absl::StatusOr<Editor> Edit(const std::string& name) const;

  // Frees the space of a write that a crash cut short.
  absl::Status Tidy(const std::string& name) const;

 private:
  absl::StatusOr<std::string> FolderOf(const std::string& name) const;

  Volume volume_;
};

}  // namespace gpserve::server
