#include "server/store/store.h"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

constexpr std::string_view kModelSuffix = ".model";
constexpr const char* kLockFile = "/.lock";
constexpr const char* kIncomingFile = "/.incoming";
constexpr std::string_view kLastUsedLabel = ".last";
constexpr size_t kMostAliases = 1'000;

// A file called LABEL@VERSION. Only its name is read, so it cannot be half-written.
struct Marker {
  std::string label;
  uint32_t version;
};

std::optional<Marker> ParseMarker(std::string_view file) {
  const size_t at = file.find('@');
  if (at == std::string_view::npos) return std::nullopt;
  const auto version = ParseVersion(file.substr(at + 1));
  if (!version) return std::nullopt;
  return Marker{std::string(file.substr(0, at)), *version};
}

// Some tools skip empty files, as KServe does when it copies a store from S3. On a full disk the
// marker stays empty, and works all the same.
void FillMarker(const std::string& path) {
  if (absl::StatusOr<File> file = File::Lock(path); file.ok() && file->Size().value_or(1) == 0)
    file->Write("Only the name of this file counts.\n").IgnoreError();
}

std::string ModelPath(const std::string& folder, uint32_t version) {
  return absl::StrFormat("%s/%d%s", folder, version, kModelSuffix);
}

absl::Status WriteDurably(const std::string& path, std::string_view bytes) {
  GPSERVE_ASSIGN_OR_RETURN(File file, File::Create(path));
  GPSERVE_RETURN_IF_ERROR(file.Write(bytes));
  return file.Sync();
}

}  // namespace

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

absl::StatusOr<uint32_t> Editor::Add(std::string_view bytes) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("versions", size_t{inventory_.last_used} + 1,
                                     std::numeric_limits<uint32_t>::max()));
  const uint32_t version = inventory_.last_used + 1;
  const std::string incoming = folder_ + kIncomingFile;
  const std::string path = ModelPath(folder_, version);
  {
    const absl::Cleanup remove_incoming = [&] { RemoveFile(incoming).IgnoreError(); };
    GPSERVE_RETURN_IF_ERROR(WriteDurably(incoming, bytes));
    // Whoever made this folder may have died before its own entry was on disk.
    if (inventory_.versions.empty()) GPSERVE_RETURN_IF_ERROR(SyncFolder(folder_ + "/.."));
    GPSERVE_RETURN_IF_ERROR(MoveMarker(kLastUsedLabel, version));
    inventory_.last_used = version;
    GPSERVE_RETURN_IF_ERROR(LinkFile(incoming, path));
  }
  if (absl::Status synced = Sync(); !synced.ok()) {
    RemoveFile(path).IgnoreError();  // A fit that reports failure must not become the latest.
    return synced;
  }
  inventory_.versions.insert(version);
  return version;
}

absl::Status Editor::Delete(const std::set<uint32_t>& versions) {
  for (const auto& [alias, version] : inventory_.aliases) {
    if (!versions.contains(version)) continue;
    return Failure(Reason::kVersionHasAlias,
                   absl::StrFormat("the alias %s names version %d; move or remove the alias first",
                                   Quoted(alias), version));
  }
  // The marker lags behind if somebody copied a file in by hand.
  GPSERVE_RETURN_IF_ERROR(MoveMarker(kLastUsedLabel, inventory_.last_used));
  GPSERVE_RETURN_IF_ERROR(Sync());
  // Oldest first, so that a crash halfway never turns an older version into the latest.
  for (const uint32_t version : versions) {
    GPSERVE_RETURN_IF_ERROR(RemoveFile(ModelPath(folder_, version)));
  }
  std::erase_if(inventory_.versions, [&](uint32_t version) { return versions.contains(version); });
  return Sync();
}

absl::Status Editor::SetAlias(const std::string& alias, uint32_t version) {
  GPSERVE_RETURN_IF_ERROR(CheckAlias(alias));
  const auto known = inventory_.aliases.find(alias);
  const uint32_t previous = known == inventory_.aliases.end() ? 0 : known->second;
  if (previous == 0 && version != 0) {
    GPSERVE_RETURN_IF_ERROR(
        CheckLimit("aliases of one model", inventory_.aliases.size() + 1, kMostAliases));
  }
  GPSERVE_RETURN_IF_ERROR(MoveMarker(alias, version));
  if (absl::Status synced = Sync(); !synced.ok()) {
    MoveMarker(alias, previous).IgnoreError();
    return synced;
  }
  inventory_.aliases.erase(alias);
  if (version != 0) inventory_.aliases[alias] = version;
  return absl::OkStatus();
}

// Leaves exactly one marker with this label, or none for version 0.
absl::Status Editor::MoveMarker(std::string_view label, uint32_t version) const {
  const std::string target = absl::StrFormat("%s/%s@%d", folder_, label, version);
  GPSERVE_ASSIGN_OR_RETURN(const auto files, ListFolder(folder_));
  bool found = false;
  for (const std::string& file : files) {
    if (const auto marker = ParseMarker(file); !marker || marker->label != label) continue;
    const std::string path = folder_ + "/" + file;
    GPSERVE_RETURN_IF_ERROR(version == 0 ? RemoveFile(path) : RenameFile(path, target));
    found = true;
  }
  if (version == 0) return absl::OkStatus();
  if (!found) GPSERVE_RETURN_IF_ERROR(File::Create(target).status());
  FillMarker(target);
  return absl::OkStatus();
}

absl::Status Store::CheckEditable(const std::string& name) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string folder, FolderOf(name));
  GPSERVE_RETURN_IF_ERROR(Check());
  const absl::Status access = CheckAccess(folder, R_OK | W_OK | X_OK);
  return absl::IsNotFound(access) ? CheckAccess(volume_.path(), W_OK) : access;
}

absl::StatusOr<std::vector<std::string>> Store::Names() const {
  GPSERVE_ASSIGN_OR_RETURN(auto names, volume_.Confirm(ListFolder(volume_.path())));
  std::erase_if(names, [](const std::string& name) { return !CheckName(name).ok(); });
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<Inventory> Store::List(const std::string& name) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string folder, FolderOf(name));
  GPSERVE_ASSIGN_OR_RETURN(const auto files, volume_.Confirm(ListFolder(folder)));
  Inventory inventory;
  for (std::string_view file : files) {
    if (const auto marker = ParseMarker(file)) {
      inventory.last_used = std::max(inventory.last_used, marker->version);
      if (CheckAlias(marker->label).ok()) inventory.aliases[marker->label] = marker->version;
    } else if (file.ends_with(kModelSuffix)) {
      file.remove_suffix(kModelSuffix.size());
      if (const auto version = ParseVersion(file)) {
        inventory.last_used = std::max(inventory.last_used, *version);
        inventory.versions.insert(*version);
      }
    }
  }
  return inventory;
}

absl::StatusOr<std::chrono::nanoseconds> Store::ChangeTime(const std::string& name) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string path, FolderOf(name));
  // Opening it, unlike stat, makes NFS ask its server.
  const absl::StatusOr<File> folder = volume_.Confirm(File::OpenToRead(path));
  if (absl::IsNotFound(folder.status())) return std::chrono::nanoseconds(0);
  GPSERVE_RETURN_IF_ERROR(folder.status());
  return folder->ChangeTime();
}

absl::StatusOr<File> Store::Open(const VersionId& id) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string folder, FolderOf(id.name));
  auto file = volume_.Confirm(File::OpenToRead(ModelPath(folder, id.version)));
  if (!absl::IsNotFound(file.status())) return file;
  return Failure(Reason::kVersionNotFound, std::string(file.status().message()));
}

absl::StatusOr<Editor> Store::Edit(const std::string& name) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string folder, FolderOf(name));
  GPSERVE_RETURN_IF_ERROR(Check());
  GPSERVE_RETURN_IF_ERROR(MakeFolder(folder));
  GPSERVE_ASSIGN_OR_RETURN(File lock, File::Lock(folder + kLockFile));
  GPSERVE_RETURN_IF_ERROR(RemoveFile(folder + kIncomingFile));
  GPSERVE_ASSIGN_OR_RETURN(Inventory inventory, List(name));
  return Editor(folder, std::move(lock), std::move(inventory));
}

absl::Status Store::Tidy(const std::string& name) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::string folder, FolderOf(name));
  return File::OpenToRead(folder + kIncomingFile).ok() ? Edit(name).status() : absl::OkStatus();
}

absl::StatusOr<std::string> Store::FolderOf(const std::string& name) const {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  return volume_.path() + "/" + name;
}

}  // namespace gpserve::server
