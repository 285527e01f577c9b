#include "server/runtime/adviser.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

using Clock = std::chrono::steady_clock;

// About fifty times as long as it takes to compare one name.
constexpr std::chrono::microseconds kPriceOfAName(200);
constexpr std::chrono::seconds kCredit(2);

}  // namespace

absl::Status Adviser::Advise(const Reference& reference, const absl::Status& status) {
  if (!absl::IsNotFound(status)) return status;
  const std::string message(status.message());
  if (HasReason(status, Reason::kAliasNotFound) && HasCredit()) {
    return Failure(Reason::kAliasNotFound, message + NearestAlias(reference));
  }
  if (!HasReason(status, Reason::kModelNotFound)) return status;
  const std::string hint = HasCredit() ? NearestName(reference.name) : "";
  return Failure(Reason::kModelNotFound,
                 message + (hint.empty() ? "; fit it first, or list the models" : hint));
}

std::string Adviser::NearestName(const std::string& name) {
  auto similar = store_.Names().value_or(std::vector<std::string>());
  Charge(similar.size());
  std::erase_if(similar,
                [&](const std::string& other) { return DidYouMean(name, {other}).empty(); });
  // Only the best is opened, because thousands of names may be alike.
  while (!similar.empty()) {
    std::string hint = DidYouMean(name, {similar.begin(), similar.end()});
    const auto best = std::ranges::find_if(
        similar, [&](const std::string& other) { return DidYouMean(name, {other}) == hint; });
    if (!store_.List(*best).value_or(Inventory()).versions.empty()) return hint;
    Charge(similar.size());
    if (!HasCredit()) break;
    similar.erase(best);
  }
  return "";
}

std::string Adviser::NearestAlias(const Reference& reference) {
  const auto inventory = catalog_.LastSeen(reference.name);
  Charge(inventory->aliases.size());
  std::vector<std::string_view> known;
  for (const auto& [alias, version] : inventory->aliases) known.emplace_back(alias);
  return DidYouMean(reference.alias, known);
}

bool Adviser::HasCredit() {
  const std::lock_guard lock(mutex_);
  return paid_off_ < Clock::now() + kCredit;
}

void Adviser::Charge(size_t names) {
  const std::lock_guard lock(mutex_);
  paid_off_ = std::max(paid_off_, Clock::now()) + kPriceOfAName * static_cast<int64_t>(names);
}

}  // namespace gpserve::server
