#include "core/reading/codes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "core/text/amounts.h"

namespace gpserve {
namespace {

// Whether the words among a column's numbers belong there, as in "2, 4, more" or among tickets, and
// are not slips.
bool AreCodes(const Column& column, const std::vector<size_t>& strays) {
  constexpr size_t kMostGrades = 20;
  if (strays.empty()) return false;
  absl::flat_hash_map<std::string, size_t> words;
  size_t commonest = 0;
  for (const size_t row : strays) commonest = std::max(commonest, ++words[column.text[row]]);
  const size_t kinds =
      absl::flat_hash_set<std::string>(column.text.begin(), column.text.end()).size();
  return (kinds <= kMostGrades && commonest >= std::max<size_t>(2, column.size() / 50)) ||
         (words.size() >= 3 && 10 * words.size() > kinds);
}

// Whether they are impossible dates, or numbers with the other decimal mark.
bool AreMiswritten(const Column& column, const Attempt& attempt) {
  return std::ranges::all_of(attempt.strays, [&](size_t row) {
    const std::string& cell = column.text[row];
    if (attempt.style.kind == CellStyle::kAmount)
      return ParseAmount(cell, '.') || ParseAmount(cell, ',');
    return cell.find_first_not_of("0123456789.:/- ") == std::string::npos;
  });
}

// Each distinct cell that was read, with its number of rows. It is empty if there are too many.
std::map<std::string_view, size_t> FewSpellings(const Column& column, const Attempt& numbers) {
  std::map<std::string_view, size_t> rows;
  for (size_t row = 0; row < column.size(); ++row) {
    if (!std::isnan(numbers.values[row])) ++rows[column.text[row]];
    if (rows.size() > kMostVersions) return {};
  }
  return rows;
}

// What follows a point counts releases, as in 3.9, 3.10 and 3.11, or in PHP 7.4, which is no price.
bool AreVersions(const Column& column, const Attempt& numbers) {
  constexpr int kLastEarlyRelease = 20;
  const std::map<std::string_view, size_t> rows = FewSpellings(column, numbers);
  bool shown = false;
  bool passes_nine = false;
  bool has_leap = false;  // to a late release, as to the 75 of a price
  for (const auto& [cell, count] : rows) {
    const std::optional<int> release = ReleaseOf(cell);
    if (!release) return false;
    const std::string major(cell.substr(0, cell.find('.') + 1));
    const auto rows_of = [&](int other) {
      const auto found = rows.find(major + std::to_string(other));
      return found == rows.end() ? 0 : found->second;
    };
    const bool is_named = absl::ascii_isalpha(cell.front());
    const bool in_sequence = rows_of(*release - 1) + rows_of(*release + 1) > 0;
    const bool is_early = *release <= kLastEarlyRelease;
    shown = shown || (is_named && *release < 10 && count > 1);
    has_leap = has_leap || (!is_early && !in_sequence);
    if (*release == 0 || *release % 10 != 0) continue;
    // A price of 2.50 may be written 2.5 too, but seldom has 2.49 or 2.51 beside it.
    const bool counts_on = is_early && rows_of(9) > 1 && rows_of(10) > 1;
    if (!in_sequence && !is_named && !counts_on) return false;
    passes_nine = passes_nine || counts_on;
    shown = shown || ((in_sequence || is_named) && count > 1 && rows_of(*release / 10) > 1);
  }
  return shown || (passes_nine && !has_leap);
}

// They have more digits than a number holds, and they recur or would be merged. Round ones are
// times in nanoseconds.
bool AreAccounts(const Column& column, const Attempt& numbers) {
  absl::flat_hash_set<absl::string_view> texts;
  absl::flat_hash_set<double> values;
  size_t rows = 0;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string& cell = column.text[row];
    if (!(numbers.values[row] >= 0x1p53) || cell.ends_with("000")) continue;
    if (!std::ranges::all_of(cell, absl::ascii_isdigit)) return false;
    texts.insert(cell);
    values.insert(numbers.values[row]);
    ++rows;
  }
  return 2 * rows > column.size() &&
         (2 * texts.size() <= rows || 10 * values.size() < 9 * texts.size());
}

}  // namespace

std::optional<std::string> WhyCategories(const Column& column, const Attempt& numbers) {
  if (AreCodes(column, numbers.strays) && !AreMiswritten(column, numbers))
    return "it has words among its numbers, so each value is a category";
  if (numbers.style.kind != CellStyle::kAmount || !numbers.strays.empty()) return std::nullopt;
  if (AreVersions(column, numbers)) return "it looks like versions, so each value is a category";
  if (AreAccounts(column, numbers))
    return "it has more digits than a number holds, so each value is a category";
  return std::nullopt;
}

}  // namespace gpserve
