#include "server/store/names.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

constexpr size_t kLongestName = 64;

bool IsPlain(std::string_view text) {
  return !text.empty() && text.size() <= kLongestName && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  });
}

absl::Status Invalid(std::string_view text, std::string_view kind, std::string_view start) {
  return Failure(
      Reason::kInvalidName,
      absl::StrFormat(
          "%s is not %s; use 1 to %d letters, digits, '_', '-' and '.', starting with %s",
          Quoted(text), kind, kLongestName, start));
}

}  // namespace

absl::Status CheckName(std::string_view name) {
  if (IsPlain(name) && absl::ascii_isalnum(name.front())) return absl::OkStatus();
  return Invalid(name, "a model's name", "a letter or a digit");
}

absl::Status CheckAlias(std::string_view alias) {
  if (IsPlain(alias) && absl::ascii_isalpha(alias.front())) return absl::OkStatus();
  return Invalid(alias, "an alias", "a letter");
}

std::optional<uint32_t> ParseVersion(std::string_view text) {
  uint32_t version = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, version);
  if (error != std::errc() || stop != end || text.front() == '0') return std::nullopt;
  return version;
}

absl::StatusOr<Reference> ParseReference(std::string_view text) {
  const size_t at = text.find('@');
  GPSERVE_RETURN_IF_ERROR(CheckName(text.substr(0, at)));
  Reference reference{.name = std::string(text.substr(0, at))};
  if (at == std::string_view::npos) return reference;

  const std::string_view label = text.substr(at + 1);
  if (const auto version = ParseVersion(label)) {
    reference.version = *version;
  } else if (CheckAlias(label).ok()) {
    reference.alias = label;
  } else {
    return Failure(Reason::kInvalidName,
                   Quoted(text) + ": after '@' give a version, counting from 1, or an alias");
  }
  return reference;
}

}  // namespace gpserve::server
