#include "server/runtime/registry.h"

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "google/protobuf/util/time_util.h"
#include "server/base/failure.h"
#include "server/base/log.h"

namespace gpserve::server {
namespace {

// Fills in what a model's file leaves to its store.
v1::ModelInfo Identify(v1::ModelInfo info, const VersionId& id, const Inventory& inventory) {
  info.set_name(id.name);
  info.set_version(id.version);
  info.clear_aliases();
  for (const auto& [alias, version] : inventory.aliases) {
    if (version == id.version) info.add_aliases(alias);
  }
  return info;
}

absl::Status CheckLatest(const std::string& name, uint32_t version, const Inventory& inventory) {
  if (version == 0 || inventory.Find({.name = name}).value_or(0) == version)
    return absl::OkStatus();
  return Failure(
      Reason::kModelChanged,
      absl::StrFormat(
          "version %1$d is not the latest of %2$s, so nothing was stored; send "
          "it to %2$s to build on the latest, or to %2$s@%1$d to leave out what came since",
          version, name));
}

}  // namespace

// A version can be deleted between resolving a reference and opening its file. By then the
// reference means another one.
template <typename Result>
absl::StatusOr<Result> Registry::Open(const Reference& reference,
                                      absl::StatusOr<Result> (Loader::*open)(const VersionId&)) {
  constexpr int kAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<uint32_t> version = catalog_.Resolve(reference);
    if (!version.ok()) return adviser_.Advise(reference, version.status());
    absl::StatusOr<Result> result = (loader_.*open)({reference.name, *version});
    if (!absl::IsNotFound(result.status()) || attempt == kAttempts) return result;
    GPSERVE_RETURN_IF_ERROR(catalog_.Look(reference.name));
  }
}

absl::StatusOr<ModelHandle> Registry::Acquire(std::string_view reference) {
  GPSERVE_ASSIGN_OR_RETURN(const Reference parsed, ParseReference(reference));
  return Open(parsed, &Loader::Load);
}

absl::StatusOr<v1::ModelInfo> Registry::Describe(std::string_view reference) {
  GPSERVE_ASSIGN_OR_RETURN(const Reference parsed, ParseReference(reference));
  catalog_.Look(parsed.name).IgnoreError();
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle model, Open(parsed, &Loader::Load));
  return Identify(model->info, model->id, *catalog_.LastSeen(model->id.name));
}

absl::StatusOr<v1::ModelInfo> Registry::DescribePromptly(std::string_view reference) {
  if (!catalog_.StoreIsSlow()) return Describe(reference);
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle model, Acquire(reference));
  return Identify(model->info, model->id, *catalog_.LastSeen(model->id.name));
}

absl::StatusOr<StoredFile> Registry::Export(std::string_view reference) {
  GPSERVE_ASSIGN_OR_RETURN(const Reference parsed, ParseReference(reference));
  GPSERVE_RETURN_IF_ERROR(catalog_.Look(parsed.name));
  return Open(parsed, &Loader::OpenVerified);
}

absl::StatusOr<v1::ListModelsResponse> Registry::List(const std::string& after, size_t count) {
  GPSERVE_ASSIGN_OR_RETURN(const auto names, store_.Names());
  v1::ListModelsResponse page;
  for (auto name = std::ranges::upper_bound(names, after); name != names.end(); ++name) {
    const absl::StatusOr<Inventory> inventory = store_.List(*name);
    if (inventory.ok() && inventory->versions.empty()) continue;
    if (std::cmp_equal(page.models_size(), count)) {
      page.set_next_page_token(page.models().rbegin()->name());
      break;
    }
    v1::ModelListing& listing = *page.add_models();
    listing.set_name(*name);
    const absl::Status read = inventory.ok() ? Summarise(*inventory, listing) : inventory.status();
    listing.set_error(std::string(read.message()));
  }
  return page;
}

absl::StatusOr<v1::ListVersionsResponse> Registry::Versions(const std::string& name, size_t count) {
  GPSERVE_ASSIGN_OR_RETURN(const Inventory inventory, store_.List(name));
  if (inventory.versions.empty())
    return adviser_.Advise({.name = name}, inventory.Find({.name = name}).status());
  v1::ListVersionsResponse all;
  for (size_t left = inventory.versions.size(); const uint32_t version : inventory.versions) {
    if (left-- > count) continue;
    const absl::StatusOr<Description> stored = loader_.Describe({name, version});
    if (absl::IsNotFound(stored.status())) continue;  // It has just been deleted.
    v1::ModelInfo info = stored.ok() ? stored->info() : v1::ModelInfo();
    if (!stored.ok()) info.add_warnings(std::string(stored.status().message()));
    info.clear_columns();
    info.clear_classes();
    *all.add_versions() = Identify(std::move(info), {name, version}, inventory);
  }
  return all;
}

absl::StatusOr<std::optional<v1::ModelInfo>> Registry::FindRequest(const std::string& name,
                                                                   RequestSearch& search) {
  GPSERVE_RETURN_IF_ERROR(store_.CheckEditable(name));
  if (search.request_id.empty()) return std::nullopt;
  // Nearly every id is new, so it looks before it locks.
  GPSERVE_ASSIGN_OR_RETURN(const Inventory inventory, store_.List(name));
  GPSERVE_ASSIGN_OR_RETURN(auto found, Scan(name, inventory, search));
  if (!found) return std::nullopt;
  const auto find = [&](Editor& editor) {
    GPSERVE_ASSIGN_OR_RETURN(found, FindDurable(name, editor, search));
    return absl::OkStatus();
  };
  GPSERVE_RETURN_IF_ERROR(store_.Edit(name, find));
  return found;
}

absl::StatusOr<v1::ModelInfo> Registry::Add(const std::string& name, ModelFile file,
                                            const std::function<bool()>& wanted, uint32_t follows,
                                            RequestSearch search) {
  *file.description.mutable_info()->mutable_create_time() =
      google::protobuf::util::TimeUtil::GetCurrentTime();
  // Serving what was saved, not what was fitted, proves that the file will open after a restart.
  GPSERVE_ASSIGN_OR_RETURN(LoadedModel model, loader_.Build(file));
  GPSERVE_ASSIGN_OR_RETURN(const std::string bytes, EncodeModelFile(file));

  std::optional<v1::ModelInfo> info;
  const auto add = [&](Editor& editor) {
    GPSERVE_ASSIGN_OR_RETURN(info, FindDurable(name, editor, search));
    if (info) return absl::OkStatus();
    GPSERVE_RETURN_IF_ERROR(CheckLatest(name, follows, editor.inventory()));
    if (!wanted()) return absl::CancelledError("the call was cancelled, and nothing was stored");
    GPSERVE_ASSIGN_OR_RETURN(const uint32_t version,
                             editor.Add(bytes, file.description.request_id()));
    Log(Level::kInfo, "stored", {{"model", name}, {"version", version}, {"bytes", bytes.size()}});

    model.id = {name, version};
    const ModelHandle kept = loader_.Keep(std::move(model));
    catalog_.Record(name, editor.inventory());
    info = Identify(kept->info, kept->id, editor.inventory());
    return absl::OkStatus();
  };
  GPSERVE_RETURN_IF_ERROR(store_.Edit(name, add));
  return *std::move(info);
}

absl::Status Registry::CheckFollows(const std::string& name, uint32_t follows) {
  GPSERVE_ASSIGN_OR_RETURN(const Inventory inventory, store_.List(name));
  return CheckLatest(name, follows, inventory);
}

absl::StatusOr<std::set<uint32_t>> Registry::Delete(std::string_view reference) {
  GPSERVE_ASSIGN_OR_RETURN(const Reference parsed, ParseReference(reference));
  std::set<uint32_t> versions;
  const auto remove = [&](Editor& editor) {
    GPSERVE_ASSIGN_OR_RETURN(const uint32_t named, editor.inventory().Find(parsed));
    versions = parsed.names_only_the_model() ? editor.inventory().versions : std::set{named};
    return editor.Delete(versions);
  };
  GPSERVE_RETURN_IF_ERROR(EditExisting(parsed, remove));
  for (const uint32_t version : versions) {
    loader_.Drop({parsed.name, version});
    Log(Level::kInfo, "deleted", {{"model", parsed.name}, {"version", version}});
  }
  return versions;
}

absl::StatusOr<AliasChange> Registry::SetAlias(std::string_view reference,
                                               const std::string& alias) {
  GPSERVE_ASSIGN_OR_RETURN(const Reference parsed, ParseReference(reference));
  GPSERVE_RETURN_IF_ERROR(catalog_.Look(parsed.name));
  // Loading it first keeps traffic from being sent to a version that cannot answer.
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle target, Open(parsed, &Loader::Load));
  const auto& [name, version] = target->id;
  return MoveAlias({.name = name, .version = version}, alias, version);
}

absl::StatusOr<AliasChange> Registry::RemoveAlias(const std::string& name,
                                                  const std::string& alias) {
  return MoveAlias({.name = name, .alias = alias}, alias, 0);
}

void Registry::Audit(bool read_only) {
  size_t files = 0;
  for (const std::string& name : store_.Names().value_or(std::vector<std::string>())) {
    if (!read_only) store_.Tidy(name).IgnoreError();
    const absl::StatusOr<Inventory> inventory = store_.List(name);
    if (!inventory.ok() || inventory->versions.empty()) continue;
    std::set in_use = {*inventory->versions.rbegin()};
    for (const auto& [alias, version] : inventory->aliases) in_use.insert(version);
    for (const uint32_t version : in_use) {
      loader_.OpenVerified({name, version}).IgnoreError();  // The loader reports it.
      ++files;
    }
  }
  Log(Level::kInfo, "store_checked", {{"files", files}, {"unreadable", loader_.damaged()}});
}

void Registry::Follow() {
  for (bool was_ok = true;;) {
    std::this_thread::sleep_for(catalog_.TimeBetweenRefreshes());
    const absl::Status status = catalog_.Refresh(std::bind_front(&Registry::Preload, this));
    if (was_ok && !status.ok()) Log(Level::kWarning, "refresh_failed", {{"error", status}});
    was_ok = status.ok();
    loader_.Refresh();
  }
}

// Where a reference is about to leave a version in memory, this loads the one that it moves to.
// Only trouble with the store holds the move back: a damaged version must fail its callers.
absl::Status Registry::Preload(const std::string& name, const Inventory& before,
                               const Inventory& after) {
  std::vector<Reference> references = {{.name = name}};
  for (const auto& [alias, version] : before.aliases) {
    references.push_back({.name = name, .alias = alias});
  }
  for (const Reference& reference : references) {
    const uint32_t from = before.Find(reference).value_or(0);
    const uint32_t to = after.Find(reference).value_or(from);
    if (to == from || !loader_.IsLoaded({name, from})) continue;
    absl::Status loaded = loader_.Load({name, to}).status();
    if (HasReason(loaded, Reason::kStoreUnavailable)) return loaded;
  }
  return absl::OkStatus();
}

// Looks before it locks, because an editor would make a folder for a misspelt name.
absl::Status Registry::EditExisting(const Reference& reference, const Change& change) {
  GPSERVE_RETURN_IF_ERROR(catalog_.Look(reference.name));
  GPSERVE_RETURN_IF_ERROR(adviser_.Advise(reference, catalog_.Resolve(reference).status()));
  return store_.Edit(reference.name, [&](Editor& editor) {
    GPSERVE_RETURN_IF_ERROR(change(editor));
    catalog_.Record(reference.name, editor.inventory());
    return absl::OkStatus();
  });
}

absl::StatusOr<std::optional<v1::ModelInfo>> Registry::Scan(const std::string& name,
                                                            const Inventory& inventory,
                                                            RequestSearch& search) {
  if (search.request_id.empty()) return std::nullopt;
  for (const uint32_t version : std::views::reverse(inventory.versions)) {
    if (search.ruled_out.contains(version)) continue;
    const auto known = inventory.request_ids.find(version);
    if (known != inventory.request_ids.end() && known->second != search.request_id) continue;
    const absl::StatusOr<Description> stored = loader_.Describe({name, version});
    if (IsUnreadable(stored.status()) || absl::IsNotFound(stored.status())) continue;
    GPSERVE_RETURN_IF_ERROR(stored.status());
    if (stored->request_id() == search.request_id)
      return Identify(stored->info(), {name, version}, inventory);
    search.ruled_out.insert(version);
  }
  return std::nullopt;
}

// The server that stored it may have died before it was on disk.
absl::StatusOr<std::optional<v1::ModelInfo>> Registry::FindDurable(const std::string& name,
                                                                   const Editor& editor,
                                                                   RequestSearch& search) {
  GPSERVE_ASSIGN_OR_RETURN(auto found, Scan(name, editor.inventory(), search));
  if (!found) return std::nullopt;
  GPSERVE_RETURN_IF_ERROR(editor.Sync());
  GPSERVE_RETURN_IF_ERROR(catalog_.Look(name));
  return found;
}

absl::StatusOr<AliasChange> Registry::MoveAlias(const Reference& required, const std::string& alias,
                                                uint32_t version) {
  GPSERVE_RETURN_IF_ERROR(CheckAlias(alias));
  const std::string& name = required.name;
  uint32_t previous = 0;
  const auto set = [&](Editor& editor) {
    GPSERVE_RETURN_IF_ERROR(editor.inventory().Find(required).status());
    previous = editor.inventory().Find({.name = name, .alias = alias}).value_or(0);
    return editor.SetAlias(alias, version);
  };
  GPSERVE_RETURN_IF_ERROR(EditExisting(required, set));
  Log(Level::kInfo, "alias_set",
      {{"model", name}, {"alias", alias}, {"version", version}, {"previous", previous}});
  return AliasChange{{name, version}, previous};
}

absl::Status Registry::Summarise(const Inventory& inventory, v1::ModelListing& listing) {
  listing.mutable_versions()->Add(inventory.versions.begin(), inventory.versions.end());
  listing.mutable_aliases()->insert(inventory.aliases.begin(), inventory.aliases.end());
  GPSERVE_ASSIGN_OR_RETURN(const Description latest,
                           loader_.Describe({listing.name(), *inventory.versions.rbegin()}));
  listing.set_task(latest.info().options().task());
  listing.set_target(latest.info().target());
  listing.set_rows(latest.info().rows());
  *listing.mutable_create_time() = latest.info().create_time();
  return absl::OkStatus();
}

}  // namespace gpserve::server
