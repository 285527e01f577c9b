#include "server/store/manifest.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "server/base/failure.h"
#include "server/base/random_id.h"

namespace gpserve::server {
namespace {

using Json = nlohmann::json;

constexpr int kManifestFormat = 1;
constexpr std::string_view kObjectSuffix = ".model";

absl::Status DamagedManifest() {
  return Failure(Reason::kStoreFailed, "this is not a gpserve manifest, or it is damaged");
}

// Throws if a field is absent or of another type.
absl::StatusOr<Manifest> ManifestOf(const Json& json) {
  if (const int format = json.at("format").get<int>(); format > kManifestFormat) {
    return Failure(
        Reason::kNewerFormat,
        absl::StrFormat("the manifest has format %d, newer than this server's %d; upgrade it",
                        format, kManifestFormat));
  }
  Manifest manifest;
  Inventory& inventory = manifest.inventory;
  json.at("last_used").get_to(inventory.last_used);
  json.at("aliases").get_to(inventory.aliases);
  json.at("writes").get_to(manifest.writes);
  for (const Json& each : json.at("versions")) {
    const auto version = each.at("version").get<uint32_t>();
    Manifest::Object& object = manifest.objects[version];
    each.at("file").get_to(object.file);
    each.at("bytes").get_to(object.size);
    each.at("request_id").get_to(inventory.request_ids[version]);
    inventory.versions.insert(version);
    if (version == 0 || version > inventory.last_used || !IsObjectFile(object.file)) {
      return DamagedManifest();
    }
  }
  return manifest;
}

}  // namespace

std::string ManifestKey(const std::string& name) {
  return absl::StrFormat("%s%s%s", kManifestsPrefix, name, kManifestSuffix);
}

std::string ObjectsPrefix(const std::string& name) { return "models/" + name + "/"; }

std::string NewObjectFile(uint32_t version) {
  return absl::StrFormat("%d-%s%s", version, RandomId(), kObjectSuffix);
}

bool IsObjectFile(std::string_view file) {
  const size_t dash = file.find('-');
  if (dash == std::string_view::npos || !file.ends_with(kObjectSuffix)) return false;
  file.remove_suffix(kObjectSuffix.size());
  const std::string_view id = file.substr(dash + 1);
  return ParseVersion(file.substr(0, dash)) && id.size() == kRandomIdSize &&
         std::ranges::all_of(id, absl::ascii_isxdigit);
}

std::string EncodeManifest(const Manifest& manifest) {
  const Inventory& inventory = manifest.inventory;
  Json versions = Json::array();
  for (const uint32_t version : inventory.versions) {
    const Manifest::Object& object = manifest.objects.at(version);
    versions.push_back({{"version", version},
                        {"file", object.file},
                        {"bytes", object.size},
                        {"request_id", inventory.request_ids.at(version)}});
  }
  const Json json = {{"format", kManifestFormat},
                     {"last_used", inventory.last_used},
                     {"versions", std::move(versions)},
                     {"aliases", inventory.aliases},
                     {"writes", manifest.writes}};
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

absl::StatusOr<Manifest> DecodeManifest(std::string_view text) {
  try {
    return ManifestOf(Json::parse(text));
  } catch (const Json::exception&) {
    return DamagedManifest();
  }
}

}  // namespace gpserve::server
