#include "core/data/repeats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

constexpr size_t kFewestCounted = 20;
constexpr size_t kRowsForEachRun = 15;

// Equal for equal cells: all NaNs are one value, and so are the two zeros.
uint64_t BitsOf(const Column& column, uint32_t row) {
  if (column.is_text()) return std::hash<std::string>()(column.text[row]);
  const double value = column.numbers[row];
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

}  // namespace

RowIndices GroupEqualRows(const Columns& columns, const RowIndices& rows) {
  std::vector<uint64_t> hashes(rows.size());
  for (const Column* column : columns) {
    for (size_t i = 0; i < rows.size(); ++i)
      hashes[i] = Random::Mix(hashes[i] + BitsOf(*column, rows[i]) + 1);
  }
  const auto hash = [&](uint32_t i) { return hashes[i]; };
  const auto same = [&](uint32_t a, uint32_t b) {
    return hashes[a] == hashes[b] && std::ranges::all_of(columns, [&](const Column* column) {
             return column->is_text() ? column->text[rows[a]] == column->text[rows[b]]
                                      : BitsOf(*column, rows[a]) == BitsOf(*column, rows[b]);
           });
  };
  absl::flat_hash_map<uint32_t, uint32_t, decltype(hash), decltype(same)> numbers(0, hash, same);
  RowIndices groups(rows.size());
  for (uint32_t i = 0; i < rows.size(); ++i)
    groups[i] = numbers.try_emplace(i, static_cast<uint32_t>(numbers.size())).first->second;
  return groups;
}

bool IsIdentifier(const Column& column, const RowIndices& rows) {
  if (!column.is_text()) return false;
  absl::flat_hash_set<absl::string_view> seen;
  for (const uint32_t row : rows) {
    if (!column.text[row].empty() && !seen.insert(column.text[row]).second) return false;
  }
  return 2 * seen.size() > rows.size() && seen.size() > 2;
}

bool IsCounter(const Column& column, const RowIndices& rows) {
  if (column.is_text() || rows.size() < kFewestCounted) return false;
  std::vector<double> values;
  for (const uint32_t row : rows) {
    if (std::isnan(column.numbers[row])) continue;
    values.push_back(column.numbers[row]);
    if (values.back() != std::floor(values.back())) return false;
  }
  if (2 * values.size() < rows.size()) return false;
  const bool in_order =
      std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater());
  const auto [low, high] = std::ranges::minmax(values);
  const auto count = static_cast<double>(values.size());
  if (high - low < count - 1 || (!in_order && high - low > 2 * count)) return false;
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

bool FollowsASort(const Column& counter, const std::vector<double>& target, bool classes,
                  RowIndices rows) {
  std::erase_if(rows, [&](uint32_t row) { return std::isnan(counter.numbers[row]); });
  std::ranges::sort(rows, {}, [&](uint32_t row) { return counter.numbers[row]; });
  std::vector<double> y;
  for (const uint32_t row : rows) y.push_back(target[row]);
  if (classes) {
    // A few sorted batches, or a few rows added later, make a few more runs than classes. But a
    // class that is merely rare makes few runs too, of one row each.
    y.erase(std::ranges::unique(y).begin(), y.end());
    absl::flat_hash_map<double, size_t> sizes;
    size_t largest = 0;
    for (const uint32_t row : rows) largest = std::max(largest, ++sizes[target[row]]);
    return y.size() <= sizes.size() + ((rows.size() - largest) / kRowsForEachRun);
  }
  if (!std::ranges::is_sorted(y) && !std::ranges::is_sorted(y, std::greater())) return false;
  // A sorted sample rises by fits and starts, where a trend without noise rises smoothly.
  double roughness = 0;
  for (size_t i = 2; i < y.size(); ++i) roughness += std::abs(y[i] - (2 * y[i - 1]) + y[i - 2]);
  return roughness > std::abs(y.back() - y.front()) / 2;
}

}  // namespace gpserve
