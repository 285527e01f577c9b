#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/runtime/adviser.h"
#include "server/runtime/catalog.h"
#include "server/runtime/loader.h"
#include "server/store/model_file.h"
#include "server/store/store.h"

namespace gpserve::server {

struct AliasChange {
  VersionId now;
  uint32_t previous_version = 0;
};

// The search for the version that a request has stored already. It is repeated as others add
// versions, and reads each file once.
struct RequestSearch {
  std::string request_id = {};
  std::set<uint32_t> ruled_out = {};
};

// The models of one store, by name. Any number of threads and of servers may use it at once.
// A `reference` is "NAME", "NAME@3" or "NAME@prod", as a client wrote it.
class Registry {
 public:
  Registry(const Store& store, CacheSize limit)
      : store_(store), catalog_(store), adviser_(store, catalog_), loader_(store, limit) {}

  // For a model in memory, this never waits for the store.
  absl::StatusOr<ModelHandle> Acquire(std::string_view reference);

  // It looks at the store first, and goes by what was last seen if that fails.
  absl::StatusOr<v1::ModelInfo> Describe(std::string_view reference);
  // The same, but it does not look at a store that is slow. Clients ask this before they predict.
  absl::StatusOr<v1::ModelInfo> DescribePromptly(std::string_view reference);
  absl::StatusOr<StoredFile> Export(std::string_view reference);

  // Up to `count` models whose names sort after `after`.
  absl::StatusOr<v1::ListModelsResponse> List(const std::string& after, size_t count);

  // The latest `count` versions of a name, oldest first.
  absl::StatusOr<v1::ListVersionsResponse> Versions(const std::string& name, size_t count);

  // The versions that a name had when it was last resolved.
  std::set<uint32_t> VersionsLastSeen(const std::string& name) {
    return catalog_.LastSeen(name)->versions;
  }

  // The version that an earlier Add of this name stored with this request's id. It fails if Add is
  // bound to, so ask before a fit.
  absl::StatusOr<std::optional<v1::ModelInfo>> FindRequest(const std::string& name,
                                                           RequestSearch& search);

  // Stores the next version, unless `search` finds one. `wanted` is asked at the last moment.
  // Given a version that it `follows`, it fails with MODEL_CHANGED unless that is still the latest.
  absl::StatusOr<v1::ModelInfo> Add(const std::string& name, ModelFile file,
                                    const std::function<bool()>& wanted, uint32_t follows = 0,
                                    RequestSearch search = {});

  // Fails as Add would now, so that no work is spent on a version that cannot be stored.
  absl::Status CheckFollows(const std::string& name, uint32_t follows);

  absl::StatusOr<std::set<uint32_t>> Delete(std::string_view reference);
  absl::StatusOr<AliasChange> SetAlias(std::string_view reference, const std::string& alias);
  absl::StatusOr<AliasChange> RemoveAlias(const std::string& name, const std::string& alias);

  // Reads every latest and aliased version, so that damage is reported before a client meets it.
  void Audit(bool read_only);

  // Takes up what other servers change, for ever. Give it a thread.
  [[noreturn]] void Follow();

  const Loader& loader() const { return loader_; }

 private:
  template <typename Result>
  absl::StatusOr<Result> Open(const Reference& reference,
                              absl::StatusOr<Result> (Loader::*open)(const VersionId&));
  absl::Status Preload(const std::string& name, const Inventory& before, const Inventory& after);
  absl::Status EditExisting(const Reference& reference, const Change& change);
  absl::StatusOr<std::optional<v1::ModelInfo>> Scan(const std::string& name,
                                                    const Inventory& inventory,
                                                    RequestSearch& search);
  absl::StatusOr<std::optional<v1::ModelInfo>> FindDurable(const std::string& name,
                                                           const Editor& editor,
                                                           RequestSearch& search);
  absl::StatusOr<AliasChange> MoveAlias(const Reference& required, const std::string& alias,
                                        uint32_t version);
  absl::Status Summarise(const Inventory& inventory, v1::ModelListing& listing);

  const Store& store_;
  Catalog catalog_;
  Adviser adviser_;
  Loader loader_;
};

}  // namespace gpserve::server
