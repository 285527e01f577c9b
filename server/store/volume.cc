#include "server/store/volume.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "server/base/failure.h"
#include "server/base/random_id.h"
#include "server/store/backend.h"
#include "server/store/files.h"

namespace gpserve::server {
namespace {

constexpr std::string_view kMarkPrefix = ".store-";

bool IsMark(const std::string& name) { return name.starts_with(kMarkPrefix); }

std::string RandomPath(const std::string& folder, std::string_view prefix) {
  return absl::StrFormat("%s/%s%s", folder, prefix, RandomId());
}

}  // namespace

absl::Status Volume::Prepare(bool read_only) {
  if (!read_only) GPSERVE_RETURN_IF_ERROR(MakeFolderAndParents(path_));
  GPSERVE_RETURN_IF_ERROR(CheckAccess(path_, R_OK | X_OK));
  GPSERVE_ASSIGN_OR_RETURN(const auto names, ListFolder(path_));
  const auto mark = std::ranges::find_if(names, IsMark);
  if (mark != names.end()) mark_ = path_ + "/" + *mark;
  if (read_only) return absl::OkStatus();

  absl::Status written = mark == names.end() ? MakeMark() : absl::OkStatus();
  written.Update(Probe());
  // A server must start on a full disk, to answer and to delete.
  if (written.ok() || HasReason(written, Reason::kStoreFull)) return absl::OkStatus();
  return About("the store must be writable, with hard links and locks, unless --read-only is given",
               written);
}

absl::Status Volume::Check() const {
  absl::Status found = CheckAccess(mark_, F_OK);
  found.Update(CheckAccess(path_, R_OK));
  return found.ok() ? found : StoreLost(std::string(found.message()));
}

absl::Status Volume::Probe() const {
  const std::string first = RandomPath(path_, ".probe-");
  const std::string linked = first + ".linked";
  const std::string renamed = first + ".renamed";
  const absl::Cleanup tidy = [&] {
    for (const std::string& path : {first, linked, renamed}) RemoveFile(path).IgnoreError();
  };
  GPSERVE_ASSIGN_OR_RETURN(File file, File::Lock(first));
  GPSERVE_RETURN_IF_ERROR(file.Write("probe"));
  GPSERVE_RETURN_IF_ERROR(file.Sync());
  GPSERVE_RETURN_IF_ERROR(LinkFile(first, linked));
  GPSERVE_RETURN_IF_ERROR(RenameFile(linked, renamed));
  return SyncFolder(path_);
}

// Servers that start together may each make one. All stay, so any will do.
absl::Status Volume::MakeMark() {
  GPSERVE_ASSIGN_OR_RETURN(const File mark, File::Create(RandomPath(path_, kMarkPrefix)));
  mark_ = mark.path();
  return absl::OkStatus();
}

}  // namespace gpserve::server
