#include "core/data/errors.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace gpserve {
namespace {

constexpr const char* kColumnPayload = "gpserve/column";
constexpr const char* kRowPayload = "gpserve/row";
constexpr size_t kLongestQuote = 80;

bool ContinuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

absl::Status ErrorAt(std::string_view column, const std::string& message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kColumnPayload, absl::Cord(std::string(column)));
  return status;
}

}  // namespace

absl::Status ColumnError(std::string_view column, std::string_view problem) {
  return ErrorAt(column, absl::StrFormat("column %s: %s", Quoted(column), problem));
}

absl::Status CellError(std::string_view column, size_t index, std::string_view problem) {
  absl::Status status =
      ErrorAt(column, absl::StrFormat("column %s, row %d: %s", Quoted(column), index + 1, problem));
  status.SetPayload(kRowPayload, absl::Cord(std::to_string(index + 1)));
  return status;
}

absl::Status CheckLimit(std::string_view what, size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("%d %s is over the limit of %d", count, what, limit));
}

std::optional<Fault> FaultOf(const absl::Status& status) {
  const auto column = status.GetPayload(kColumnPayload);
  if (!column) return std::nullopt;
  const auto row = status.GetPayload(kRowPayload);
  return Fault{.column = std::string(*column), .row = row ? std::stoul(std::string(*row)) : 0};
}

std::string Quoted(std::string_view text) {
  size_t length = std::min(text.size(), kLongestQuote);
  while (length > 0 && length < text.size() && ContinuesCharacter(text[length])) --length;
  return '"' + absl::Utf8SafeCHexEscape({text.data(), length}) +
         (length < text.size() ? "...\"" : "\"");
}

}  // namespace gpserve
