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
constexpr std::chrono::milliseconds kBetweenLooks(500);

std::chrono::nanoseconds WriteTimeOf(const Store& store, const VersionId& id) {
  const absl::StatusOr<File> file = store.Open(id);
  return file.ok() ? file->WriteTime().value_or(std::chrono::nanoseconds())
                   : std::chrono::nanoseconds();
}

}  // namespace

Loader::Loader(const Store& store, CacheSize limit)
    : store_(store),
      models_(limit),
      damage_({.count = kRememberedDamage}),
      scratch_(3 * limit.bytes, kScratchUnit) {}

absl::StatusOr<ModelHandle> Loader::Load(const VersionId& id) {
  const auto kept = models_.Find(id);
  if (!kept) return LoadFile(id, nullptr);
  return IsReplaced(*kept) ? LoadFile(id, kept->model).value_or(kept->model) : kept->model;
}

bool Loader::IsReplaced(const Kept& kept) const {
  const Clock::time_point now = Clock::now();
  if (now < kept.last_look.load() + kBetweenLooks) return false;
  kept.last_look = now;  // Also if it has been replaced, since the new file may not load.
  const std::chrono::nanoseconds time = WriteTimeOf(store_, kept.model->id);
  return time.count() != 0 && time != kept.model->write_time;
}

absl::StatusOr<ModelHandle> Loader::LoadFile(const VersionId& id, const ModelHandle& replaced) {
  const std::lock_guard lock(loading_);
  if (const auto kept = models_.Find(id); kept && kept->model != replaced) return kept->model;
  if (const auto damage = damage_.Find(id); damage && Clock::now() < damage->next_look) {
    return damage->error;
  }
  GPSERVE_ASSIGN_OR_RETURN(const File file, store_.Open(id));
  absl::StatusOr<LoadedModel> model = Read(file);
  if (!model.ok()) return Report(id, file, model.status());
  damage_.Erase(id);
  ++loads_;
  model->id = id;
  return Keep(*std::move(model));
}

absl::StatusOr<Description> Loader::Describe(const VersionId& id) {
  if (damage_.Find(id)) {  // It may have been restored since.
    GPSERVE_RETURN_IF_ERROR(Load(id).status());
    GPSERVE_RETURN_IF_ERROR(OpenVerified(id).status());
    damage_.Erase(id);
  }
  GPSERVE_ASSIGN_OR_RETURN(const File file, store_.Open(id));
  Lease memory(scratch_);
  absl::StatusOr<Description> description = ReadDescription(file, memory);
  if (!description.ok()) return Report(id, file, description.status());
  return description;
}

absl::StatusOr<StoredFile> Loader::OpenVerified(const VersionId& id) {
  GPSERVE_ASSIGN_OR_RETURN(File file, store_.Open(id));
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
  model.write_time = WriteTimeOf(store_, model.id);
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

absl::StatusOr<LoadedModel> Loader::Read(const File& file) {
  GPSERVE_ASSIGN_OR_RETURN(const size_t size, file.Size());
  GPSERVE_RETURN_IF_ERROR(CheckFits(size));
  Lease memory(scratch_);
  GPSERVE_ASSIGN_OR_RETURN(std::string bytes, file.Read(0, size));
  GPSERVE_ASSIGN_OR_RETURN(const ModelFile content,
                           DecodeModelFile(std::exchange(bytes, {}), memory));
  return Build(content, memory);
}

absl::Status Loader::Report(const VersionId& id, const File& file, const absl::Status& error) {
  absl::Status named = About(file.path(), error);
  if (!IsUnreadable(error)) return named;
  if (!damage_.Find(id)) {
    Log(Level::kError, "unreadable_model", {{"file", file.path()}, {"error", error}});
  }
  damage_.Insert(id, std::make_shared<Damage>(Damage{named, Clock::now() + kPauseAfterDamage}), 0);
  return named;
}

}  // namespace gpserve::server
