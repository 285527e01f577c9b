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
  constexpr size_t kMostVersions = 50;
  std::map<std::string_view, size_t> rows;
  for (size_t row = 0; row < column.size(); ++row) {
    if (!std::isnan(numbers.values[row])) ++rows[column.text[row]];
    if (rows.size() > kMostVersions) return {};
  }
  return rows;
}

// What follows a point counts releases, as in 3.9, 3.10 and 3.11, or in PHP 7.4, which is no price.
bool AreVersions(const Column& column, const Attempt& numbers) {
  const std::map<std::string_view, size_t> rows = FewSpellings(column, numbers);
  const auto is_common = [&](std::string_view cell) {
    return rows.contains(cell) && rows.at(cell) > 1;
  };
  bool shown = false;
  for (const auto& [cell, count] : rows) {
    const size_t point = cell.find('.');
    const std::string_view minor = cell.substr(point + 1);
    if (point == std::string_view::npos || minor.empty() || minor.size() > 2 ||
        (minor.size() == 2 && minor.front() == '0') ||
        !std::ranges::all_of(minor, absl::ascii_isdigit))
      return false;
    const bool is_named = absl::ascii_isalpha(cell.front());
    shown = shown || (is_named && minor.size() == 1 && count > 1);
    if (minor.size() == 1 || minor.back() != '0') continue;
    // A price of 2.50 may be written 2.5 too, but seldom has 2.49 or 2.51 beside it.
    const std::string major(cell.substr(0, point + 1));
    const int release = 10 * (minor.front() - '0');
    const bool in_sequence = rows.contains(major + std::to_string(release - 1)) ||
                             rows.contains(major + std::to_string(release + 1));
    if (!in_sequence && !is_named) return false;
    shown = shown || (count > 1 && is_common(cell.substr(0, cell.size() - 1)));
  }
  return shown;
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
