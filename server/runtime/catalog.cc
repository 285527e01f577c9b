#include "server/runtime/catalog.h"

#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/data/errors.h"

namespace gpserve::server {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Clock = std::chrono::steady_clock;

constexpr auto kLifetime = 500ms;
// A listing can miss an alias that is being moved.
constexpr int kListingsForAMiss = 4;

// Changes this close together may leave a folder with one time. Some file systems count seconds.
Clock::duration Tick(std::chrono::nanoseconds change_time) {
  return change_time % 1s == 0s ? 2s : 25ms;
}

}  // namespace

struct Catalog::Entry {
  absl::Status Read(const Store& store, const std::string& name) {
    const auto now = Clock::now();
    expiry = now + kLifetime;
    settled = false;
    GPSERVE_ASSIGN_OR_RETURN(const auto time, store.ChangeTime(name));
    if (std::exchange(change_time, time) != time) change_noticed = Clock::now();
    GPSERVE_ASSIGN_OR_RETURN(Inventory listed, time == 0s ? Inventory() : store.List(name));
    inventory = std::make_shared<const Inventory>(std::move(listed));
    settled = time == 0s || now > change_noticed + Tick(time);
    return absl::OkStatus();
  }

  bool IsCurrent(const Store& store, const std::string& name) const {
    if (!settled) return false;
    const auto time = store.ChangeTime(name);
    return time.ok() && *time == change_time;
  }

  absl::StatusOr<uint32_t> Resolve(const Store& store, const Reference& reference) {
    if (Clock::now() >= expiry) {
      const bool is_absent = Read(store, reference.name).ok() && change_time == 0s;
      if (is_absent) return inventory->Find(reference);
    }
    for (int listings = 0;; ++listings) {
      absl::StatusOr<uint32_t> version = inventory->Find(reference);
      if (version.ok() || listings == kListingsForAMiss || IsCurrent(store, reference.name)) {
        return version;
      }
      GPSERVE_RETURN_IF_ERROR(Read(store, reference.name));
    }
  }

  std::mutex mutex;
  std::shared_ptr<const Inventory> inventory = std::make_shared<const Inventory>();
  Clock::time_point expiry;
  std::chrono::nanoseconds change_time = 0s;
  Clock::time_point change_noticed;
  bool settled = false;  // whether any change since the listing must have another change_time
};

template <typename Use>
auto Catalog::WithEntry(const std::string& name, const Use& use) {
  std::unique_lock entries_lock(mutex_);
  std::shared_ptr<Entry>& slot = entries_[name];
  if (!slot) slot = std::make_shared<Entry>();
  std::shared_ptr<Entry> entry = slot;
  entries_lock.unlock();

  const std::lock_guard lock(entry->mutex);
  // Otherwise callers could fill the memory with names that do not exist.
  const absl::Cleanup forget_if_empty = [&] {
    if (!entry->inventory->versions.empty()) return;
    entries_lock.lock();
    const auto kept = entries_.find(name);
    if (kept != entries_.end() && kept->second == entry) entries_.erase(kept);
  };
  return use(*entry);
}

absl::StatusOr<uint32_t> Catalog::Resolve(const Reference& reference) {
  return WithEntry(reference.name, [&](Entry& entry) { return entry.Resolve(store_, reference); });
}

std::shared_ptr<const Inventory> Catalog::LastSeen(const std::string& name) {
  return WithEntry(name, [](const Entry& entry) { return entry.inventory; });
}

void Catalog::Expire(const std::string& name) {
  WithEntry(name, [](Entry& entry) { entry.expiry = {}; });
}

void Catalog::Record(const std::string& name, const Inventory& inventory) {
  WithEntry(name, [&](Entry& entry) {
    entry.inventory = std::make_shared<const Inventory>(inventory);
    entry.expiry = {};
  });
}

}  // namespace gpserve::server
