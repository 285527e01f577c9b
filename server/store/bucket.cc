// A store in an S3 bucket: a manifest for each name, and an object for each version.

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/lru_cache.h"
#include "server/base/random_id.h"
#include "server/store/backend.h"
#include "server/store/bucket_editor.h"

namespace gpserve::server {
namespace {

constexpr const char* kIdKey = "store-id";
constexpr int kEditAttempts = 30;
// A listing costs about as much as a dozen reads, and tells of a thousand names.
constexpr size_t kMostTagsReadSingly = 8;
// Enough that a description seldom takes a second request.
constexpr size_t kReadAhead = 64 << 10;

// Some servers quote an ETag in a header and not in a listing.
std::string Unquoted(const std::string& etag) { return absl::StrReplaceAll(etag, {{"\"", ""}}); }

// Makes two writes on one condition, of which only the first may count. Returns its ETag.
absl::StatusOr<std::string> ProbeCondition(const s3::Client& bucket, const std::string& key,
                                           const std::string& etag) {
  const std::string first = RandomId();
  for (const std::string& bytes : {first, RandomId()}) {
    const absl::Status put = bucket.Put(key, bytes, etag).status();
    if (!absl::IsAborted(put)) GPSERVE_RETURN_IF_ERROR(put);
  }
  GPSERVE_ASSIGN_OR_RETURN(const s3::Object found, bucket.Get(key));
  if (found.bytes == first) return found.etag;
  return Failure(Reason::kStoreFailed,
                 absl::StrFormat("the server of %s does not honour %s, so replicas would undo each "
                                 "other's changes",
                                 bucket.Name(""), etag.empty() ? "If-None-Match" : "If-Match"));
}

absl::Status ProbeBucket(const s3::Client& bucket) {
  const std::string key = "probe-" + RandomId();
  absl::StatusOr<std::string> etag = ProbeCondition(bucket, key, "");
  if (etag.ok()) etag = ProbeCondition(bucket, key, *etag);
  const absl::Status deleted = bucket.Delete(key);
  return etag.ok() ? deleted : etag.status();
}

class BucketBackend final : public Backend {
 public:
  explicit BucketBackend(std::string url) : url_(std::move(url)) {}

  absl::Status Prepare(bool read_only) override {
    GPSERVE_ASSIGN_OR_RETURN(s3::Config config, s3::Configure(url_));
    bucket_.emplace(std::move(config));
    // Without the right to list, S3 would call every absent name forbidden.
    GPSERVE_RETURN_IF_ERROR(bucket_->List(kIdKey).status());
    if (!read_only) {
      absl::Status written = ProbeBucket(*bucket_);
      if (written.ok()) written = bucket_->Create(kIdKey, RandomId());
      if (!written.ok()) {
        return About("the store must take conditional writes, unless --read-only is given",
                     written);
      }
    }
    const absl::StatusOr<s3::Object> id = bucket_->Get(kIdKey);
    if (!id.ok()) return About("no store was found at " + url_, id.status());
    id_ = id->bytes;
    return absl::OkStatus();
  }

  absl::Status Check() const override {
    absl::Status found = CheckId();
    const std::lock_guard lock(mutex_);
    last_check_ = found;
    return found;
  }

  absl::Status CheckEditable(const std::string& name) const override {
    return ReadManifest(name).status();
  }

  absl::StatusOr<std::vector<std::string>> Names() const override {
    GPSERVE_ASSIGN_OR_RETURN(const auto etags, ListManifests());
    GPSERVE_RETURN_IF_ERROR(CheckId());
    std::vector<std::string> names;
    for (const auto& [name, etag] : etags) names.push_back(name);
    return names;
  }

  absl::StatusOr<Inventory> List(const std::string& name) const override {
    GPSERVE_ASSIGN_OR_RETURN(const auto manifest, ReadManifest(name));
    return manifest->inventory;
  }

  absl::StatusOr<std::vector<std::string>> Tags(
      const std::vector<std::string>& names) const override {
    GPSERVE_ASSIGN_OR_RETURN(
        auto etags, names.size() > kMostTagsReadSingly ? ListManifests() : ReadEtags(names));
    std::vector<std::string> tags;
    for (const std::string& name : names) tags.push_back(Unquoted(etags[name]));
    if (std::ranges::count(tags, "") > 0) GPSERVE_RETURN_IF_ERROR(CheckId());
    return tags;
  }

  // The object of a version never changes, so any manifest that has it will do.
  absl::StatusOr<VersionFile> Open(const VersionId& id) const override {
    GPSERVE_RETURN_IF_ERROR(LastCheck());
    std::shared_ptr<const Manifest> manifest = manifests_.Find(id.name);
    if (!manifest || !manifest->objects.contains(id.version)) {
      GPSERVE_ASSIGN_OR_RETURN(manifest, ReadManifest(id.name));
    }
    GPSERVE_RETURN_IF_ERROR(
        manifest->inventory.Find({.name = id.name, .version = id.version}).status());
    const Manifest::Object& object = manifest->objects.at(id.version);
    auto read = [this, id, file = object.file, start = std::string()](
                    size_t offset, size_t count) mutable -> absl::StatusOr<std::string> {
      if (offset + count > kReadAhead) return ReadVersion(id, file, offset, count);
      if (start.empty()) {
        GPSERVE_ASSIGN_OR_RETURN(start, ReadVersion(id, file, 0, kReadAhead));
      }
      return start.substr(std::min(offset, start.size()), count);
    };
    return VersionFile{bucket_->Name(ObjectsPrefix(id.name) + object.file), object.size,
                       object.file, std::move(read)};
  }

  absl::Status Edit(const std::string& name, const Change& change) const override {
    // This server's own editors take turns, since all but one would only upload in vain.
    const std::lock_guard turn(turns_[std::hash<std::string>()(name) % turns_.size()]);
    GPSERVE_RETURN_IF_ERROR(LastCheck());
    GPSERVE_RETURN_IF_ERROR(CheckId());
    for (int attempt = 1; attempt <= kEditAttempts; ++attempt) {
      GPSERVE_ASSIGN_OR_RETURN(BucketEditor editor, MakeEditor(name));
      absl::Status changed = change(editor);
      if (!editor.overtaken()) return changed;
      s3::BackOff(std::min(attempt, 4));
    }
    return Failure(Reason::kOverloaded,
                   "other servers keep changing " + Quoted(name) + ", so nothing was done; retry");
  }

  absl::Status Tidy(const std::string& name) const override {
    GPSERVE_ASSIGN_OR_RETURN(BucketEditor editor, MakeEditor(name));
    return editor.RemoveOrphans();
  }

 private:
  using Etags = std::map<std::string, std::string>;

  // Ask before believing that something is absent: an emptied bucket is not an empty store.
  absl::Status CheckId() const {
    const absl::StatusOr<s3::Object> id = bucket_->Get(kIdKey);
    if (id.ok() && id->bytes == id_) return absl::OkStatus();
    return StoreLost(id.ok() ? "another store is at " + url_ : std::string(id.status().message()));
  }

  // Calls that each waited for a lost store would use up the places of those that need none.
  absl::Status LastCheck() const {
    const std::lock_guard lock(mutex_);
    return last_check_;
  }

  absl::StatusOr<BucketEditor> MakeEditor(const std::string& name) const {
    GPSERVE_ASSIGN_OR_RETURN(const auto manifest, ReadManifest(name));
    return BucketEditor(*bucket_, name, *manifest, [this, name] { return ReadManifest(name); });
  }

  absl::StatusOr<std::shared_ptr<const Manifest>> ReadManifest(const std::string& name) const {
    GPSERVE_RETURN_IF_ERROR(LastCheck());
    const std::string key = ManifestKey(name);
    std::shared_ptr<const Manifest> known = manifests_.Find(name);
    const absl::StatusOr<s3::Object> object = bucket_->Get(key, known ? known->etag : "");
    if (absl::IsNotFound(object.status())) {
      GPSERVE_RETURN_IF_ERROR(CheckId());
      manifests_.Erase(name);
      return std::make_shared<const Manifest>();
    }
    GPSERVE_RETURN_IF_ERROR(object.status());
    if (known && object->etag == known->etag) return known;

    absl::StatusOr<Manifest> manifest = DecodeManifest(object->bytes);
    if (!manifest.ok()) return About(bucket_->Name(key), manifest.status());
    manifest->etag = object->etag;
    manifest->inventory.tag = Unquoted(object->etag);
    known = std::make_shared<const Manifest>(*std::move(manifest));
    manifests_.Insert(name, known, object->bytes.size());
    return known;
  }

  absl::StatusOr<Etags> ListManifests() const {
    GPSERVE_RETURN_IF_ERROR(LastCheck());
    GPSERVE_ASSIGN_OR_RETURN(const Etags files, bucket_->List(kManifestsPrefix));
    Etags etags;
    for (const auto& [file, etag] : files) {
      if (!file.ends_with(kManifestSuffix)) continue;
      etags[file.substr(0, file.size() - kManifestSuffix.size())] = etag;
    }
    return etags;
  }

  absl::StatusOr<Etags> ReadEtags(const std::vector<std::string>& names) const {
    GPSERVE_RETURN_IF_ERROR(LastCheck());
    Etags etags;
    for (const std::string& name : names) {
      const absl::StatusOr<s3::Object> start = bucket_->GetRange(ManifestKey(name), 0, 1);
      if (absl::IsUnavailable(start.status())) return start.status();
      if (!absl::IsNotFound(start.status()))
        etags[name] = start.ok() ? start->etag : kUnreadableTag;
    }
    return etags;
  }

  absl::StatusOr<std::string> ReadVersion(const VersionId& id, const std::string& file,
                                          size_t offset, size_t count) const {
    auto object = bucket_->GetRange(ObjectsPrefix(id.name) + file, offset, count);
    if (object.ok()) return std::move(object->bytes);
    if (!absl::IsNotFound(object.status())) return object.status();
    GPSERVE_ASSIGN_OR_RETURN(const auto manifest, ReadManifest(id.name));
    const auto listed = manifest->objects.find(id.version);
    if (listed == manifest->objects.end() || listed->second.file != file) {
      return Failure(Reason::kVersionNotFound, "the version has just been deleted");
    }
    return Failure(Reason::kDamagedModel, "the object is gone, though its manifest names it");
  }

  const std::string url_;
  std::optional<s3::Client> bucket_;
  std::string id_;
  mutable LruCache<std::string, Manifest> manifests_{{.count = 10'000, .bytes = 16 << 20}};
  mutable std::array<std::mutex, 64> turns_;
  mutable std::mutex mutex_;
  mutable absl::Status last_check_;
};

}  // namespace

std::unique_ptr<Backend> MakeBucketBackend(const std::string& url) {
  return std::make_unique<BucketBackend>(url);
}

}  // namespace gpserve::server
