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

struct HashedRow {
  uint32_t hash;
  uint32_t place;  // among the rows
};

// For each part of the hashes, the rows that have one of them, in order.
using Parts = std::vector<std::vector<HashedRow>>;

Parts Deal(const Columns& columns, const RowIndices& rows, size_t first, size_t count,
           size_t parts) {
  std::vector<uint64_t> hashes(count);
  for (const Column* column : columns) {
    for (size_t i = 0; i < count; ++i)
      hashes[i] = Random::Mix(hashes[i] + BitsOf(*column, rows[first + i]) + 1);
  }
  Parts dealt(parts);
  for (auto place = static_cast<uint32_t>(first); const uint64_t hash : hashes)
    dealt[((hash >> 32U) * parts) >> 32U].push_back({static_cast<uint32_t>(hash), place++});
  return dealt;
}

}  // namespace

// The rows are dealt by their hashes into parts, which threads take in turn and which fit in cache.
RowIndices GroupEqualRows(const Columns& columns, const RowIndices& rows, Job& job) {
  constexpr Index kBlock = 65'536;
  std::vector<Parts> blocks((rows.size() / kBlock) + 1, Parts((rows.size() / kBlock) + 1));
  ForBlocks(job, std::ssize(rows), kBlock, [&](Index first, Index count) {
    blocks[static_cast<size_t>(first / kBlock)] =
        Deal(columns, rows, static_cast<size_t>(first), static_cast<size_t>(count), blocks.size());
  });
  const auto hash = [](HashedRow row) { return Random::Mix(row.hash); };
  const auto same = [&](HashedRow one, HashedRow other) {
    return one.hash == other.hash && std::ranges::all_of(columns, [&](const Column* column) {
             const uint32_t a = rows[one.place];
             const uint32_t b = rows[other.place];
             return column->is_text() ? column->text[a] == column->text[b]
                                      : BitsOf(*column, a) == BitsOf(*column, b);
           });
  };
  RowIndices groups(rows.size());  // at first, the place of the first equal row
  job.For(std::ssize(blocks), [&](Index part) {
    absl::flat_hash_set<HashedRow, decltype(hash), decltype(same)> firsts(
        std::min<size_t>(rows.size(), kBlock), hash, same);
    for (const Parts& block : blocks) {
      for (const HashedRow row : block[static_cast<size_t>(part)])
        groups[row.place] = firsts.insert(row).first->place;
    }
  });
  for (uint32_t i = 0, found = 0; i < groups.size(); ++i)
    groups[i] = groups[i] == i ? found++ : groups[groups[i]];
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
