#include "server/store/bucket_editor.h"

#include <algorithm>

#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/random_id.h"

namespace gpserve::server {
namespace {

constexpr size_t kRememberedWrites = 100;

}  // namespace

// An orphan may be the upload of an editor that is still at work. That editor read the manifest
// before it uploaded, so once the manifest has been written again it cannot commit.
absl::Status BucketEditor::RemoveOrphans() {
  // Without a manifest, these may be all that is left of the name, or a restore may be under way.
  if (manifest_.etag.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(auto orphans, bucket_.List(ObjectsPrefix(name_)));
  std::erase_if(orphans, [](const auto& each) { return !IsObjectFile(each.first); });
  for (const auto& [version, object] : manifest_.objects) orphans.erase(object.file);
  if (orphans.empty()) return absl::OkStatus();
  GPSERVE_RETURN_IF_ERROR(Commit(inventory(), manifest_.objects));
  for (const auto& [file, etag] : orphans) Remove(file);
  return absl::OkStatus();
}

absl::Status BucketEditor::WriteVersion(const Inventory& next, uint32_t version,
                                        std::string_view bytes) {
  const std::string file = NewObjectFile(version);
  GPSERVE_RETURN_IF_ERROR(bucket_.Create(ObjectsPrefix(name_) + file, bytes));
  auto objects = manifest_.objects;
  objects[version] = {file, bytes.size()};
  absl::Status committed = Commit(next, std::move(objects));
  if (overtaken_) Remove(file);  // After any other failure, the manifest may yet name it.
  return committed;
}

absl::Status BucketEditor::WriteDeletion(const Inventory& next,
                                         const std::set<uint32_t>& versions) {
  auto kept = manifest_.objects;
  decltype(kept) deleted;
  for (const uint32_t version : versions) deleted.insert(kept.extract(version));
  GPSERVE_RETURN_IF_ERROR(Commit(next, std::move(kept)));
  for (const auto& [version, object] : deleted) Remove(object.file);
  return absl::OkStatus();
}

absl::Status BucketEditor::WriteAlias(const Inventory& next, const std::string& /*alias*/) {
  return Commit(next, manifest_.objects);
}

absl::Status BucketEditor::Commit(const Inventory& inventory,
                                  std::map<uint32_t, Manifest::Object> objects) {
  Manifest next{inventory, std::move(objects), manifest_.writes, manifest_.etag};
  if (next.writes.size() >= kRememberedWrites) next.writes.erase(next.writes.begin());
  next.writes.push_back(RandomId());
  const std::string text = EncodeManifest(next);
  GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes in a manifest", text.size(), s3::kLongestReply));

  const absl::StatusOr<std::string> etag = bucket_.Put(ManifestKey(name_), text, manifest_.etag);
  if (etag.ok()) {
    next.etag = *etag;
  } else {
    // The old ETag stays, so that a further change is overtaken, and starts afresh.
    GPSERVE_RETURN_IF_ERROR(FindOutcome(next.writes.back(), etag.status()));
  }
  manifest_ = std::move(next);
  return absl::OkStatus();
}

// A write may have been made although it failed. Even a failed precondition proves nothing: if the
// response to a first attempt was lost, the retry conflicts with that attempt's write.
absl::Status BucketEditor::FindOutcome(const std::string& write, const absl::Status& error) {
  if (const auto now = read_again_(); now.ok()) {
    const std::vector<std::string>& writes = (*now)->writes;
    const auto has = [&](const std::string& id) { return std::ranges::count(writes, id) > 0; };
    if (has(write)) return absl::OkStatus();
    const bool remembers_enough = writes.size() < kRememberedWrites ||
                                  (!manifest_.writes.empty() && has(manifest_.writes.back()));
    // A write that got no answer may still be on its way. And if the precondition failed although
    // the manifest seems unchanged, this read is stale.
    const bool is_stale = absl::IsAborted(error) && (*now)->etag == manifest_.etag;
    if (remembers_enough && !is_stale && !absl::IsUnavailable(error)) {
      overtaken_ = absl::IsAborted(error);
      return error;
    }
  }
  return Failure(Reason::kStoreUnavailable,
                 std::string(error.message()) + "; the change may have been made all the same");
}

// If this fails, RemoveOrphans will do it.
void BucketEditor::Remove(const std::string& file) const {
  bucket_.Delete(ObjectsPrefix(name_) + file).IgnoreError();
}

}  // namespace gpserve::server
