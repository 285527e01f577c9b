#include "server/store/editor.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

constexpr size_t kMostAliases = 1'000;

}  // namespace

absl::StatusOr<uint32_t> Editor::Add(std::string_view bytes, const std::string& request_id) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("versions", size_t{inventory_.last_used} + 1,
                                     std::numeric_limits<uint32_t>::max()));
  GPSERVE_RETURN_IF_ERROR(Insert(inventory_.last_used + 1, bytes, request_id));
  return inventory_.last_used;
}

absl::Status Editor::Insert(uint32_t version, std::string_view bytes,
                            const std::string& request_id) {
  Inventory next = inventory_;
  next.versions.insert(version);
  next.request_ids[version] = request_id;
  next.last_used = std::max(next.last_used, version);
  GPSERVE_RETURN_IF_ERROR(WriteVersion(next, version, bytes));
  inventory_ = std::move(next);
  return absl::OkStatus();
}

absl::Status Editor::Reserve(uint32_t last_used) {
  if (last_used <= inventory_.last_used) return absl::OkStatus();
  Inventory next = inventory_;
  next.last_used = last_used;
  GPSERVE_RETURN_IF_ERROR(WriteDeletion(next, {}));
  inventory_ = std::move(next);
  return absl::OkStatus();
}

absl::Status Editor::Delete(const std::set<uint32_t>& versions) {
  for (const auto& [alias, version] : inventory_.aliases) {
    if (!versions.contains(version)) continue;
    return Failure(Reason::kVersionHasAlias,
                   absl::StrFormat("the alias %s names version %d; move or remove the alias first",
                                   Quoted(alias), version));
  }
  Inventory next = inventory_;
  for (const uint32_t version : versions) {
    next.versions.erase(version);
    next.request_ids.erase(version);
  }
  GPSERVE_RETURN_IF_ERROR(WriteDeletion(next, versions));
  inventory_ = std::move(next);
  return absl::OkStatus();
}

absl::Status Editor::SetAlias(const std::string& alias, uint32_t version) {
  GPSERVE_RETURN_IF_ERROR(CheckAlias(alias));
  Inventory next = inventory_;
  if (version == 0) {
    next.aliases.erase(alias);
  } else if (next.aliases.insert_or_assign(alias, version).second) {
    GPSERVE_RETURN_IF_ERROR(CheckLimit("aliases of one model", next.aliases.size(), kMostAliases));
  }
  GPSERVE_RETURN_IF_ERROR(WriteAlias(next, alias));
  inventory_ = std::move(next);
  return absl::OkStatus();
}

}  // namespace gpserve::server
