#include "core/data/errors.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace gpserve {
namespace {

constexpr const char* kColumnPayload = "gpserve/column";
constexpr const char* kRowPayload = "gpserve/row";
constexpr const char* kBlamedPayload = "gpserve/blamed_rows";
constexpr size_t kLongestQuote = 80;

bool ContinuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

absl::Status ErrorAt(std::string_view column, const std::string& message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kColumnPayload, absl::Cord(std::string(column)));
  return status;
}

// Enough to tell names apart, and it keeps the comparison of very long ones quick.
constexpr size_t kComparedLength = 64;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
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

absl::Status Enforce(std::initializer_list<Requirement> requirements) {
  const auto* first = std::ranges::find(requirements, true, &Requirement::broken);
  return first == requirements.end() ? absl::OkStatus()
                                     : absl::InvalidArgumentError(first->message);
}

std::optional<Fault> FaultOf(const absl::Status& status) {
  const auto column = status.GetPayload(kColumnPayload);
  if (!column) return std::nullopt;
  const auto row = status.GetPayload(kRowPayload);
  return Fault{.column = std::string(*column), .row = row ? std::stoul(std::string(*row)) : 0};
}

absl::Status BlamingRows(const std::vector<size_t>& rows, absl::Status status) {
  status.SetPayload(kBlamedPayload, absl::Cord(absl::StrJoin(rows, " ")));
  return status;
}

std::vector<size_t> BlamedRows(const absl::Status& status) {
  auto listed = status.GetPayload(kBlamedPayload);
  const size_t named = FaultOf(status).value_or(Fault{}).row;
  if (!listed) return named > 0 ? std::vector{named - 1} : std::vector<size_t>();
  std::vector<size_t> rows;
  for (const auto row : absl::StrSplit(listed->Flatten(), ' ', absl::SkipEmpty()))
    rows.push_back(std::stoul(std::string(row)));
  return rows;
}

absl::Status CountingRowsFrom(size_t first_row, const absl::Status& status) {
  const std::optional<Fault> fault = FaultOf(status);
  if (!fault) return status;
  if (fault->row <= first_row) return ErrorAt(fault->column, std::string(status.message()));
  const size_t heading = CellError(fault->column, fault->row - 1, "").message().size();
  return CellError(fault->column, fault->row - first_row - 1,
                   std::string(status.message().substr(heading)));
}

std::string Quoted(std::string_view text) {
  size_t length = std::min(text.size(), kLongestQuote);
  while (length > 0 && length < text.size() && ContinuesCharacter(text[length])) --length;
  return '"' + absl::Utf8SafeCHexEscape({text.data(), length}) +
         (length < text.size() ? "...\"" : "\"");
}

std::string DidYouMean(std::string_view wanted, const std::vector<std::string_view>& names) {
  wanted = wanted.substr(0, kComparedLength);
  size_t bar = std::min(wanted.size(), 3 + (wanted.size() / 4));
  std::string hint;
  for (const std::string_view name : names) {
    if (const size_t distance = EditDistance(wanted, name.substr(0, kComparedLength));
        distance < bar) {
      bar = distance;
      hint = "; did you mean " + Quoted(name) + "?";
    }
  }
  return hint;
}

}  // namespace gpserve
