// A store in a folder. A lock keeps editors apart, and each change is one link, rename or unlink.

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/store/backend.h"
#include "server/store/files.h"
#include "server/store/volume.h"

namespace gpserve::server {
namespace {

constexpr std::string_view kModelSuffix = ".model";
constexpr const char* kLockFile = "/.lock";
constexpr const char* kIncomingFile = "/.incoming";
constexpr std::string_view kLastUsedLabel = ".last";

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

// 0 if the folder is absent. Opening it, unlike stat, makes NFS ask its server.
absl::StatusOr<std::chrono::nanoseconds> ChangeTimeOf(const std::string& path) {
  const absl::StatusOr<File> folder = File::OpenToRead(path);
  if (absl::IsNotFound(folder.status())) return std::chrono::nanoseconds(0);
  GPSERVE_RETURN_IF_ERROR(folder.status());
  return folder->ChangeTime();
}

std::string TagOf(std::chrono::nanoseconds time) {
  return time.count() == 0 ? "" : std::to_string(time.count());
}

// Changes this close together may leave a folder with one time. Some file systems count seconds.
std::chrono::milliseconds ResolutionOf(std::chrono::nanoseconds time) {
  return std::chrono::milliseconds(time.count() % std::nano::den == 0 ? 2'000 : 25);
}

class FolderEditor final : public Editor {
 public:
  FolderEditor(std::string folder, Inventory inventory)
      : Editor(std::move(inventory)), folder_(std::move(folder)) {}

  absl::Status Sync() const override { return SyncFolder(folder_); }

 private:
  absl::Status WriteVersion(const Inventory& next, uint32_t version,
                            std::string_view bytes) override {
    const std::string incoming = folder_ + kIncomingFile;
    const std::string path = ModelPath(folder_, version);
    {
      const absl::Cleanup remove_incoming = [&] { RemoveFile(incoming).IgnoreError(); };
      GPSERVE_RETURN_IF_ERROR(WriteDurably(incoming, bytes));
      // Whoever made this folder may have died before its own entry was on disk.
      if (inventory().versions.empty()) GPSERVE_RETURN_IF_ERROR(SyncFolder(folder_ + "/.."));
      GPSERVE_RETURN_IF_ERROR(MoveMarker(kLastUsedLabel, next.last_used));
      GPSERVE_RETURN_IF_ERROR(LinkFile(incoming, path));
    }
    absl::Status synced = Sync();
    // A fit that reports failure must not become the latest.
    if (!synced.ok()) RemoveFile(path).IgnoreError();
    return synced;
  }

  absl::Status WriteDeletion(const Inventory& next, const std::set<uint32_t>& versions) override {
    // The marker lags behind if somebody copied a file in by hand.
    GPSERVE_RETURN_IF_ERROR(MoveMarker(kLastUsedLabel, next.last_used));
    GPSERVE_RETURN_IF_ERROR(Sync());
    // Oldest first, so that a crash halfway never turns an older version into the latest.
    for (const uint32_t version : versions) {
      GPSERVE_RETURN_IF_ERROR(RemoveFile(ModelPath(folder_, version)));
    }
    return Sync();
  }

  absl::Status WriteAlias(const Inventory& next, const std::string& alias) override {
    const auto move_to = [&](const Inventory& state) {
      return MoveMarker(alias, state.aliases.contains(alias) ? state.aliases.at(alias) : 0);
    };
    GPSERVE_RETURN_IF_ERROR(move_to(next));
    absl::Status synced = Sync();
    if (!synced.ok()) move_to(inventory()).IgnoreError();
    return synced;
  }

  absl::Status MoveMarker(std::string_view label, uint32_t version) const;

  std::string folder_;
};

// Leaves exactly one marker with this label, or none for version 0.
absl::Status FolderEditor::MoveMarker(std::string_view label, uint32_t version) const {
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

class FolderBackend final : public Backend {
 public:
  explicit FolderBackend(const std::string& path) : volume_(path + "/models") {}

  absl::Status Prepare(bool read_only) override { return volume_.Prepare(read_only); }
  absl::Status Check() const override { return volume_.Check(); }

  absl::Status CheckEditable(const std::string& name) const override {
    GPSERVE_RETURN_IF_ERROR(Check());
    const absl::Status access = CheckAccess(FolderOf(name), R_OK | W_OK | X_OK);
    return absl::IsNotFound(access) ? CheckAccess(volume_.path(), W_OK) : access;
  }

  absl::StatusOr<std::vector<std::string>> Names() const override {
    return volume_.Confirm(ListFolder(volume_.path()));
  }

  absl::StatusOr<Inventory> List(const std::string& name) const override {
    GPSERVE_ASSIGN_OR_RETURN(const auto time, volume_.Confirm(ChangeTimeOf(FolderOf(name))));
    GPSERVE_ASSIGN_OR_RETURN(const auto files, volume_.Confirm(ListFolder(FolderOf(name))));
    Inventory inventory;
    inventory.tag = TagOf(time);
    inventory.tag_resolution = ResolutionOf(time);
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

  absl::StatusOr<std::vector<std::string>> Tags(
      const std::vector<std::string>& names) const override {
    std::vector<std::string> tags;
    for (const std::string& name : names) {
      const auto time = ChangeTimeOf(FolderOf(name));
      tags.push_back(time.ok() ? TagOf(*time) : kUnreadableTag);
    }
    GPSERVE_RETURN_IF_ERROR(Check());
    return tags;
  }

  absl::StatusOr<VersionFile> Open(const VersionId& id) const override {
    auto opened = volume_.Confirm(File::OpenToRead(ModelPath(FolderOf(id.name), id.version)));
    if (absl::IsNotFound(opened.status())) {
      return Failure(Reason::kVersionNotFound, std::string(opened.status().message()));
    }
    GPSERVE_RETURN_IF_ERROR(opened.status());
    const auto file = std::make_shared<const File>(*std::move(opened));
    GPSERVE_ASSIGN_OR_RETURN(const size_t size, file->Size());
    GPSERVE_ASSIGN_OR_RETURN(const auto time, file->WriteTime());
    return VersionFile{file->path(), size, TagOf(time), std::bind_front(&File::Read, file)};
  }

  absl::Status Edit(const std::string& name, const Change& change) const override {
    const std::string folder = FolderOf(name);
    GPSERVE_RETURN_IF_ERROR(Check());
    GPSERVE_RETURN_IF_ERROR(MakeFolder(folder));
    GPSERVE_ASSIGN_OR_RETURN(const File lock, File::Lock(folder + kLockFile));
    GPSERVE_RETURN_IF_ERROR(RemoveFile(folder + kIncomingFile));
    GPSERVE_ASSIGN_OR_RETURN(Inventory inventory, List(name));
    FolderEditor editor(folder, std::move(inventory));
    return change(editor);
  }

  absl::Status Tidy(const std::string& name) const override {
    if (!File::OpenToRead(FolderOf(name) + kIncomingFile).ok()) return absl::OkStatus();
    return Edit(name, [](Editor&) { return absl::OkStatus(); });
  }

 private:
  std::string FolderOf(const std::string& name) const { return volume_.path() + "/" + name; }

  Volume volume_;
};

}  // namespace

std::unique_ptr<Backend> MakeFolderBackend(const std::string& path) {
  return std::make_unique<FolderBackend>(path);
}

}  // namespace gpserve::server
