#include "server/store/copy.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/store/model_file.h"
#include "server/store/store.h"

namespace gpserve::server {
namespace {

absl::Status CheckSame(const Store& from, const Store& to, const VersionId& id) {
  GPSERVE_ASSIGN_OR_RETURN(const VersionFile original, from.Open(id));
  GPSERVE_ASSIGN_OR_RETURN(const VersionFile copy, to.Open(id));
  GPSERVE_ASSIGN_OR_RETURN(const std::string wanted, original.Read(0, original.size));
  GPSERVE_ASSIGN_OR_RETURN(const std::string found, copy.Read(0, copy.size));
  if (found == wanted) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrFormat(
      "%s is not a copy of %s; copy to a new store, or to an earlier copy of this one", copy.path,
      original.path));
}

// A file that is damaged, or from a newer release, is copied as it is.
absl::Status CopyVersion(const Store& from, const VersionId& id, Editor& editor) {
  GPSERVE_ASSIGN_OR_RETURN(const VersionFile file, from.Open(id));
  Budget unlimited(SIZE_MAX, "bytes");
  Lease memory(unlimited);
  const absl::StatusOr<Description> description = ReadDescription(file, memory);
  if (!IsUnreadable(description.status())) GPSERVE_RETURN_IF_ERROR(description.status());
  GPSERVE_ASSIGN_OR_RETURN(const std::string bytes, file.Read(0, file.size));
  return editor.Insert(id.version, bytes, description.ok() ? description->request_id() : "");
}

// What was deleted from the source since an earlier copy stays in the target, where it may be the
// latest version. The operator must be told.
std::string Leftovers(const Inventory& source, const Inventory& target) {
  std::vector<std::string> labels;
  for (const uint32_t version : target.versions) {
    if (!source.versions.contains(version)) labels.push_back(std::to_string(version));
  }
  for (const auto& [alias, version] : target.aliases) {
    if (!source.aliases.contains(alias)) labels.push_back(alias);
  }
  return labels.empty() ? "" : " only_in_copy=" + absl::StrJoin(labels, ",");
}

absl::Status CopyName(const Store& from, const Store& to, const std::string& name,
                      std::ostream& report) {
  GPSERVE_ASSIGN_OR_RETURN(const Inventory source, from.List(name));
  if (source.last_used == 0) return absl::OkStatus();
  size_t copied = 0;
  std::string leftovers;
  const auto copy = [&](Editor& editor) {
    const std::set<uint32_t> present = editor.inventory().versions;
    for (const uint32_t version : source.versions) {
      if (present.contains(version)) GPSERVE_RETURN_IF_ERROR(CheckSame(from, to, {name, version}));
    }
    // First, so that a fit which follows a broken copy takes none of these numbers.
    GPSERVE_RETURN_IF_ERROR(editor.Reserve(source.last_used));
    for (const uint32_t version : source.versions) {
      if (present.contains(version)) continue;
      GPSERVE_RETURN_IF_ERROR(CopyVersion(from, {name, version}, editor));
      ++copied;
    }
    for (const auto& [alias, version] : source.aliases) {
      GPSERVE_RETURN_IF_ERROR(editor.SetAlias(alias, version));
    }
    leftovers = Leftovers(source, editor.inventory());
    return editor.Sync();
  };
  GPSERVE_RETURN_IF_ERROR(to.Edit(name, copy));
  report << absl::StrFormat("%s versions=%d copied=%d aliases=%d%s\n", name, source.versions.size(),
                            copied, source.aliases.size(), leftovers)
         << std::flush;
  return absl::OkStatus();
}

}  // namespace

absl::Status CopyStore(const std::string& from, const std::string& to, std::ostream& report) {
  if (from.empty() || to.empty()) {
    return absl::InvalidArgumentError("--copy-store needs two stores, and one of them is empty");
  }
  Store source(from);
  Store target(to);
  GPSERVE_RETURN_IF_ERROR(source.Prepare(/*read_only=*/true));
  GPSERVE_RETURN_IF_ERROR(target.Prepare(/*read_only=*/false));
  GPSERVE_ASSIGN_OR_RETURN(const auto names, source.Names());
  absl::Status first_failure;
  for (const std::string& name : names) {
    const absl::Status copied = CopyName(source, target, name, report);
    if (copied.ok()) continue;
    absl::Status failure = About("cannot copy " + name, copied);
    // One damaged name must not hold back the others, but without a store each would wait in vain.
    if (absl::IsUnavailable(copied)) return failure;
    report << name << " failed: " << copied.message() << '\n' << std::flush;
    first_failure.Update(failure);
  }
  return first_failure;
}

}  // namespace gpserve::server
