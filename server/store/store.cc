#include "server/store/store.h"

#include <algorithm>

#include "core/data/errors.h"

namespace gpserve::server {
namespace {

// A mistaken URL is then refused, and not taken for a folder.
bool LooksLikeUrl(const std::string& location) {
  return location.starts_with("s3:") || location.find("://") != std::string::npos;
}

}  // namespace

Store::Store(const std::string& location)
    : backend_(LooksLikeUrl(location) ? MakeBucketBackend(location) : MakeFolderBackend(location)) {
}

absl::Status Store::CheckEditable(const std::string& name) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return backend_->CheckEditable(name);
}

absl::StatusOr<std::vector<std::string>> Store::Names() const {
  GPSERVE_ASSIGN_OR_RETURN(auto names, backend_->Names());
  std::erase_if(names, [](const std::string& name) { return !CheckName(name).ok(); });
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<Inventory> Store::List(const std::string& name) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return backend_->List(name);
}

absl::StatusOr<std::vector<std::string>> Store::Tags(const std::vector<std::string>& names) const {
  for (const std::string& name : names) GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return backend_->Tags(names);
}

absl::StatusOr<VersionFile> Store::Open(const VersionId& id) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(id.name));
  return backend_->Open(id);
}

absl::Status Store::Edit(const std::string& name, const Change& change) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return backend_->Edit(name, change);
}

absl::Status Store::Tidy(const std::string& name) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return backend_->Tidy(name);
}

}  // namespace gpserve::server
