#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "core/model/model.h"
#include "server/base/budget.h"
#include "server/base/lru_cache.h"
#include "server/store/model_file.h"
#include "server/store/store.h"

namespace gpserve::server {

// A version that is ready to answer. A request holds one from start to end, so that no swap,
// delete or eviction can disturb it.
struct LoadedModel {
  VersionId id;
  v1::ModelInfo info;  // as stored: without the name, the version and the aliases
  std::shared_ptr<const Model> model;
  size_t bytes = 0;
  std::string tag;  // of its file
};

using ModelHandle = std::shared_ptr<const LoadedModel>;

struct StoredFile {
  VersionId id;
  VersionFile file;
};

// Reads model files, keeps the recently used models in memory, and reports the damaged ones.
class Loader {
 public:
  Loader(const Store& store, CacheSize limit);

  // For a model in memory, this waits for nothing.
  absl::StatusOr<ModelHandle> Load(const VersionId& id);
  bool IsLoaded(const VersionId& id) { return models_.Find(id) != nullptr; }

  // A store that is restored by hand may give a version another file. This reloads such models, of
  // those used since the last time. A model stands while its file is absent or unreadable.
  void Refresh();

  // Cheaper than Load, but it notices altered parameters only once Load or OpenVerified has.
  absl::StatusOr<Description> Describe(const VersionId& id);

  absl::StatusOr<StoredFile> OpenVerified(const VersionId& id);

  // Makes a model from a file's content, if that is sound and fits in memory. It has no id yet.
  absl::StatusOr<LoadedModel> Build(const ModelFile& file);

  ModelHandle Keep(LoadedModel model);
  void Drop(const VersionId& id);

  CacheSize size() const { return models_.size(); }
  size_t loads() const { return loads_; }
  size_t damaged() const { return damage_.size().count; }

 private:
  struct Damage {
    absl::Status error;
    std::chrono::steady_clock::time_point next_look;
  };

  struct Kept {
    explicit Kept(ModelHandle handle) : model(std::move(handle)) {}

    ModelHandle model;
    mutable std::atomic<bool> used = false;  // whether it is in used_
  };

  ModelHandle Insert(LoadedModel model);
  absl::StatusOr<ModelHandle> LoadFile(const VersionId& id, const ModelHandle& replaced);
  absl::StatusOr<LoadedModel> Build(const ModelFile& file, Lease& memory) const;
  absl::Status CheckFits(size_t bytes) const;
  absl::StatusOr<LoadedModel> Read(const VersionFile& file);
  absl::Status Report(const VersionId& id, const VersionFile& file, const absl::Status& error);

  const Store& store_;
  LruCache<VersionId, Kept> models_;
  LruCache<VersionId, Damage> damage_;
  Budget scratch_;
  std::mutex building_;  // Fits have a low priority, so no load may wait for one.
  std::mutex loading_;   // One load at a time bounds the memory, and loads nothing twice.
  std::atomic<size_t> loads_ = 0;
  std::mutex used_mutex_;
  std::set<VersionId> used_;
};

}  // namespace gpserve::server
