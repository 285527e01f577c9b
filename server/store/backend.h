#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/failure.h"
#include "server/store/editor.h"
#include "server/store/inventory.h"
#include "server/store/version_file.h"

namespace gpserve::server {

// One kind of store. Store says what each method does, and has checked the names.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::Status Prepare(bool read_only) = 0;
  virtual absl::Status Check() const = 0;
  virtual absl::Status CheckEditable(const std::string& name) const = 0;
  // In any order, and with any entries that are not valid names.
  virtual absl::StatusOr<std::vector<std::string>> Names() const = 0;
  virtual absl::StatusOr<Inventory> List(const std::string& name) const = 0;
  virtual absl::StatusOr<std::vector<std::string>> Tags(
      const std::vector<std::string>& names) const = 0;
  virtual absl::StatusOr<VersionFile> Open(const VersionId& id) const = 0;
  virtual absl::Status Edit(const std::string& name, const Change& change) const = 0;
  virtual absl::Status Tidy(const std::string& name) const = 0;
};

// One name that cannot be read must not hide the tags of the others. List says what is wrong.
inline constexpr const char* kUnreadableTag = "unreadable";

inline absl::Status StoreLost(const std::string& cause) {
  return Failure(
      Reason::kStoreUnavailable,
      "the store is gone or unreadable, so only loaded models answer until it is back (" + cause +
          ")");
}

std::unique_ptr<Backend> MakeFolderBackend(const std::string& path);
std::unique_ptr<Backend> MakeBucketBackend(const std::string& url);

}  // namespace gpserve::server
