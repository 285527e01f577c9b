#include "core/text/spelling.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "unicode/bytestream.h"
#include "unicode/normalizer2.h"

namespace gpserve {
namespace {

constexpr auto kMissing = std::to_array<std::string_view>(
    {"",        "?",     "NA",     "N/A",   "n/a",    "<NA>",    "NaN",   "nan",
     "NAN",     "-nan",  "NaT",    "null",  "Null",   "NULL",    "#N/A",  "#DIV/0!",
     "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"});

constexpr auto kTotals =
    std::to_array<absl::string_view>({"total", "totals", "grand total", "sum"});

std::string Normalised(std::string_view text, const icu::Normalizer2* (*form)(UErrorCode&)) {
  std::string normal;
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    normal = text;
  } else {
    UErrorCode error = U_ZERO_ERROR;
    icu::StringByteSink<std::string> sink(&normal);
    form(error)->normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr,
                               error);
  }
  absl::RemoveExtraAsciiWhitespace(&normal);
  const size_t point = normal.find_first_not_of("0123456789", normal.starts_with('-') ? 1 : 0);
  if (point > 0 && point < normal.size() - 1 && normal[point] == '.' &&
      normal.find_first_not_of('0', point + 1) == std::string::npos)
    normal.resize(point);
  return normal;
}

}  // namespace

std::string Tidied(std::string_view text) {
  return Normalised(text, icu::Normalizer2::getNFKCInstance);
}

std::string Folded(std::string_view text) {
  return absl::AsciiStrToLower(Normalised(text, icu::Normalizer2::getNFKCCasefoldInstance));
}

bool SpellsMissing(std::string_view cell) {
  cell = Trimmed(cell);
  return cell.size() <= 7 && std::ranges::find(kMissing, cell) != kMissing.end();
}

bool SpellsNone(std::string_view cell) { return Trimmed(cell) == "None"; }

bool SpellsTotal(std::string_view cell) {
  cell = Trimmed(cell);
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::ranges::any_of(kTotals, [&](absl::string_view label) {
    return absl::EqualsIgnoreCase({cell.data(), cell.size()}, label);
  });
}

std::string_view Trimmed(std::string_view text) {
  const auto is_ink = [](char byte) { return absl::ascii_isgraph(byte); };
  for (size_t before = 0; before != text.size();) {
    if (text.empty() || (is_ink(text.front()) && is_ink(text.back()))) break;
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0", "\u202F"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace gpserve
