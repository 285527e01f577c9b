#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "server/store/editor.h"
#include "server/store/manifest.h"
#include "server/store/s3/client.h"

namespace gpserve::server {

// Changes a name in a bucket. It holds no lock: it replaces the manifest on condition that this is
// still the one that it read. A version is uploaded before, and removed after.
class BucketEditor final : public Editor {
 public:
  using ReadManifest = std::function<absl::StatusOr<std::shared_ptr<const Manifest>>()>;

  BucketEditor(const s3::Client& bucket, std::string name, const Manifest& manifest,
               ReadManifest read_again)
      : Editor(manifest.inventory),
        bucket_(bucket),
        name_(std::move(name)),
        manifest_(manifest),
        read_again_(std::move(read_again)) {}

  // Whatever can be read from a bucket is durable.
  absl::Status Sync() const override { return absl::OkStatus(); }

  // Removes the uploads that belong to no version.
  absl::Status RemoveOrphans();

  // Whether a change failed, and was not made, because another editor came first.
  bool overtaken() const { return overtaken_; }

 private:
  absl::Status WriteVersion(const Inventory& next, uint32_t version,
                            std::string_view bytes) override;
  absl::Status WriteDeletion(const Inventory& next, const std::set<uint32_t>& versions) override;
  absl::Status WriteAlias(const Inventory& next, const std::string& alias) override;

  absl::Status Commit(const Inventory& inventory, std::map<uint32_t, Manifest::Object> objects);
  absl::Status FindOutcome(const std::string& write, const absl::Status& error);
  void Remove(const std::string& file) const;

  const s3::Client& bucket_;
  std::string name_;
  Manifest manifest_;
  ReadManifest read_again_;
  bool overtaken_ = false;
};

}  // namespace gpserve::server
