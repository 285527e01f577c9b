#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gpserve::server {

// One version of one model.
struct VersionId {
  std::string name;
  uint32_t version = 0;

  std::strong_ordering operator<=>(const VersionId&) const = default;
};

// "NAME", "NAME@3" or "NAME@prod".
struct Reference {
  std::string name;
  uint32_t version = 0;  // or 0 if none was given
  std::string alias = {};

  bool names_only_the_model() const { return version == 0 && alias.empty(); }
};

// What passes these checks is safe as a file's name.
absl::Status CheckName(std::string_view name);
absl::Status CheckAlias(std::string_view alias);

// A number from 1, without a sign or leading zeros.
std::optional<uint32_t> ParseVersion(std::string_view text);

absl::StatusOr<Reference> ParseReference(std::string_view text);

}  // namespace gpserve::server
