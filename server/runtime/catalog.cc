#include "server/runtime/catalog.h"

#include <utility>

#include "core/data/errors.h"

namespace gpserve::server {

absl::StatusOr<uint32_t> Catalog::Resolve(const Reference& reference) {
  constexpr std::chrono::milliseconds kLifetime(500);
  const std::shared_ptr<Entry> entry = EntryFor(reference.name);
  const std::lock_guard lock(entry->mutex);
  const auto now = std::chrono::steady_clock::now();
  if (now < entry->expiry) {
    if (auto version = entry->inventory.Find(reference); version.ok()) return version;
  }
  auto inventory = store_.List(reference.name);
  // Otherwise callers could fill the memory with names that do not exist.
  if (!inventory.ok() || inventory->versions.empty()) Forget(reference.name);
  GPSERVE_ASSIGN_OR_RETURN(entry->inventory, std::move(inventory));
  entry->expiry = now + kLifetime;
  return entry->inventory.Find(reference);
}

void Catalog::Forget(const std::string& name) {
  // A Resolve that is under way keeps the old entry, so what it read cannot reach a later one.
  const std::lock_guard lock(mutex_);
  entries_.erase(name);
}

std::shared_ptr<Catalog::Entry> Catalog::EntryFor(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Entry>& entry = entries_[name];
  if (!entry) entry = std::make_shared<Entry>();
  return entry;
}

}  // namespace gpserve::server
