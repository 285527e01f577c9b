#include "server/runtime/catalog.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/data/errors.h"

namespace gpserve::server {
namespace {

// A folder's listing can miss an alias that is being moved.
constexpr int kListingsForAMiss = 4;

constexpr std::chrono::microseconds kLeastPause(400'000);
constexpr std::chrono::microseconds kPauseForAName(200);

}  // namespace

absl::StatusOr<uint32_t> Catalog::Resolve(const Reference& reference) {
  for (int listings = 0;; ++listings) {
    const Entry entry = EntryOf(reference.name);
    absl::StatusOr<uint32_t> version = entry.inventory->Find(reference);
    if (version.ok() || listings == kListingsForAMiss) return version;
    GPSERVE_ASSIGN_OR_RETURN(const auto tags, store_.Tags({reference.name}));
    if (entry.IsCurrent(tags.front())) return version;
    GPSERVE_RETURN_IF_ERROR(Look(reference.name));
  }
}

absl::Status Catalog::Look(const std::string& name) { return Read(name, nullptr); }

void Catalog::Record(const std::string& name, Inventory inventory) {
  inventory.tag = "edited";  // No store gives this one, so the name will be read again.
  Remember(name, std::move(inventory), Time::clock::now());
}

absl::Status Catalog::Refresh(const BeforeChange& before_change) {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : entries_) names.push_back(name);
  }
  const Time due = Time::clock::now() + TimeBetweenRefreshes();
  slow_after_ = std::min(slow_after_.load(), due);
  GPSERVE_ASSIGN_OR_RETURN(const auto tags, store_.Tags(names));
  if (Time::clock::now() < due) slow_after_ = Time::max();
  absl::Status status;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!EntryOf(names[i]).IsCurrent(tags[i])) status.Update(Read(names[i], before_change));
  }
  return status;
}

std::chrono::microseconds Catalog::TimeBetweenRefreshes() {
  const std::lock_guard lock(mutex_);
  return std::max(kLeastPause, kPauseForAName * std::ssize(entries_));
}

Catalog::Entry Catalog::EntryOf(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? Entry() : found->second;
}

absl::Status Catalog::Read(const std::string& name, const BeforeChange& before_change) {
  const Time start = Time::clock::now();
  GPSERVE_ASSIGN_OR_RETURN(Inventory inventory, store_.List(name));
  if (before_change) GPSERVE_RETURN_IF_ERROR(before_change(name, *LastSeen(name), inventory));
  Remember(name, std::move(inventory), start);
  return absl::OkStatus();
}

void Catalog::Remember(const std::string& name, Inventory inventory, Time as_of) {
  const std::lock_guard lock(mutex_);
  // Otherwise callers could fill the memory with names that do not exist.
  if (inventory.last_used == 0 && !entries_.contains(name)) return;
  Entry& entry = entries_[name];
  if (as_of < entry.as_of) return;  // A slow read must not undo what has been learned since.
  if (inventory.tag != entry.inventory->tag) entry.tag_noticed = Time::clock::now();
  entry.settled =
      inventory.tag_resolution.count() == 0 || as_of > entry.tag_noticed + inventory.tag_resolution;
  entry.as_of = as_of;
  entry.inventory = std::make_shared<const Inventory>(std::move(inventory));
}

}  // namespace gpserve::server
