#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/inventory.h"

namespace gpserve::server {

// The object in a bucket that says what a name has. Replacing it is what makes a change.
struct Manifest {
  struct Object {
    std::string file;  // within ObjectsPrefix
    size_t size = 0;
  };

  Inventory inventory;
  std::map<uint32_t, Object> objects;  // of each version
  // A random id for each of the latest writes, oldest first. By these a writer that got no answer
  // learns what became of its own, and no two manifests have one ETag.
  std::vector<std::string> writes;
  std::string etag;  // or "" if the bucket has none for the name
};

// The layout of a bucket.
inline constexpr const char* kManifestsPrefix = "manifests/";
inline constexpr std::string_view kManifestSuffix = ".json";
std::string ManifestKey(const std::string& name);
std::string ObjectsPrefix(const std::string& name);
// It has a random part, so that no two uploads meet.
std::string NewObjectFile(uint32_t version);
bool IsObjectFile(std::string_view file);

// Both leave out the ETag and the tag.
std::string EncodeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> DecodeManifest(std::string_view text);

}  // namespace gpserve::server
