#include "server/store/inventory.h"

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {

absl::StatusOr<uint32_t> Inventory::Find(const Reference& reference) const {
  if (versions.empty()) {
    return Failure(Reason::kModelNotFound, "there is no model " + Quoted(reference.name));
  }
  if (!reference.alias.empty()) {
    if (const auto alias = aliases.find(reference.alias); alias != aliases.end()) {
      return alias->second;
    }
    return Failure(Reason::kAliasNotFound,
                   absl::StrFormat("model %s has no alias %s", Quoted(reference.name),
                                   Quoted(reference.alias)));
  }
  if (reference.version == 0) return *versions.rbegin();
  if (versions.contains(reference.version)) return reference.version;
  return Failure(Reason::kVersionNotFound,
                 absl::StrFormat("model %s has no version %d; its latest is %d",
                                 Quoted(reference.name), reference.version, *versions.rbegin()));
}

}  // namespace gpserve::server
