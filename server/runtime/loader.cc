#include "server/runtime/loader.h"

#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/log.h"
#include "server/store/description.h"

namespace gpserve::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kScratchUnit = "bytes for reading model files (--memory-mb)";
constexpr size_t kRememberedDamage = 10'000;
constexpr std::chrono::seconds kPauseAfterDamage(1);

}  // namespace

Loader::Loader(const Store& store, CacheSize limit)
    : store_(store),
      models_(limit),
      damage_({.count = kRememberedDamage}),
      scratch_(3 * limit.bytes, kScratchUnit) {}

absl::StatusOr<ModelHandle> Loader::Load(const VersionId& id) {
  const auto kept = models_.Find(id);
  if (!kept) return LoadFile(id, nullptr);
  if (!kept->used.exchange(true)) {
    const std::lock_guard lock(used_mutex_);
    used_.insert(id);
  }
  return kept->model;
}

void Loader::Refresh() {
  std::unique_lock lock(used_mutex_);
  const std::set<VersionId> used = std::exchange(used_, {});
  lock.unlock();
  for (const VersionId& id : used) {
    const auto kept = models_.Find(id);
    if (!kept) continue;
    kept->used = false;
    const absl::StatusOr<VersionFile> file = store_.Open(id);
    if (file.ok() && file->tag != kept->model->tag) LoadFile(id, kept->model).IgnoreError();
  }
}

absl::StatusOr<ModelHandle> Loader::LoadFile(const VersionId& id, const ModelHandle& replaced) {
  const std::lock_guard lock(loading_);
  if (const auto kept = models_.Find(id); kept && kept->model != replaced) return kept->model;
  if (const auto damage = damage_.Find(id); damage && Clock::now() < damage->next_look) {
    return damage->error;
  }
  GPSERVE_ASSIGN_OR_RETURN(const VersionFile file, store_.Open(id));
  absl::StatusOr<LoadedModel> model = Read(file);
  if (!model.ok()) return Report(id, file, model.status());
  damage_.Erase(id);
  ++loads_;
  model->id = id;
  model->tag = file.tag;
  return Insert(*std::move(model));
}

absl::StatusOr<Description> Loader::Describe(const VersionId& id) {
  if (damage_.Find(id)) {  // It may have been restored since.
    GPSERVE_RETURN_IF_ERROR(Load(id).status());
    GPSERVE_RETURN_IF_ERROR(OpenVerified(id).status());
    damage_.Erase(id);
  }
  GPSERVE_ASSIGN_OR_RETURN(const VersionFile file, store_.Open(id));
  Lease memory(scratch_);
  absl::StatusOr<Description> description = ReadDescription(file, memory);
  if (!description.ok()) return Report(id, file, description.status());
  return description;
}

absl::StatusOr<StoredFile> Loader::OpenVerified(const VersionId& id) {
  GPSERVE_ASSIGN_OR_RETURN(VersionFile file, store_.Open(id));
  if (absl::Status sound = VerifyModelFile(file); !sound.ok()) return Report(id, file, sound);
  return StoredFile{id, std::move(file)};
}

absl::StatusOr<LoadedModel> Loader::Build(const ModelFile& file) {
  const std::lock_guard lock(building_);
  Budget own(scratch_.limit(), kScratchUnit);  // so that neither is refused for the other's sake
  Lease memory(own);
  return Build(file, memory);
}

absl::StatusOr<LoadedModel> Loader::Build(const ModelFile& file, Lease& memory) const {
  LoadedModel loaded;
  loaded.info = file.description.info();
  const LoadingCost cost = CostOfLoading(file.parameters);
  loaded.bytes = cost.kept + loaded.info.SpaceUsedLong();
  GPSERVE_RETURN_IF_ERROR(CheckFits(loaded.bytes));
  GPSERVE_RETURN_IF_ERROR(memory.Grow(cost.scratch));
  GPSERVE_ASSIGN_OR_RETURN(loaded.model, LoadModel(file.parameters));
  GPSERVE_ASSIGN_OR_RETURN(loaded.info, CheckedDescription(loaded.info, loaded.model->signature()));
  return loaded;
}

ModelHandle Loader::Keep(LoadedModel model) {
  model.tag = store_.Open(model.id).value_or(VersionFile()).tag;
  return Insert(std::move(model));
}

ModelHandle Loader::Insert(LoadedModel model) {
  auto handle = std::make_shared<const LoadedModel>(std::move(model));
  models_.Insert(handle->id, std::make_shared<Kept>(handle), handle->bytes);
  return handle;
}

void Loader::Drop(const VersionId& id) {
  models_.Erase(id);
  damage_.Erase(id);
}

absl::Status Loader::CheckFits(size_t bytes) const {
  if (bytes <= models_.limit().bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the model takes %d bytes, over the limit of %d for models in memory; fit it "
                      "with fewer anchors, or raise the server's --memory-mb",
                      bytes, models_.limit().bytes));
}

absl::StatusOr<LoadedModel> Loader::Read(const VersionFile& file) {
  GPSERVE_RETURN_IF_ERROR(CheckFits(file.size));
  Lease memory(scratch_);
  GPSERVE_ASSIGN_OR_RETURN(std::string bytes, file.Read(0, file.size));
  GPSERVE_ASSIGN_OR_RETURN(const ModelFile content,
                           DecodeModelFile(std::exchange(bytes, {}), memory));
  return Build(content, memory);
}

absl::Status Loader::Report(const VersionId& id, const VersionFile& file,
                            const absl::Status& error) {
  absl::Status named = About(file.path, error);
  if (!IsUnreadable(error)) return named;
  if (!damage_.Find(id)) {
    Log(Level::kError, "unreadable_model", {{"file", file.path}, {"error", error}});
  }
  damage_.Insert(id, std::make_shared<Damage>(Damage{named, Clock::now() + kPauseAfterDamage}), 0);
  return named;
}

}  // namespace gpserve::server
