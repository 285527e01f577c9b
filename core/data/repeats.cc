#include "core/data/repeats.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/data/sample.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

// A row is a copy if fewer than this many repeats of it were to be expected.
constexpr double kPlausibleRepeats = 0.05;
constexpr size_t kFewestCounted = 20;

// Equal for equal cells: all NaNs are one value, and so are the two zeros.
uint64_t BitsOf(const Column& column, uint32_t row) {
  if (column.is_text()) return std::hash<std::string>()(column.text[row]);
  const double value = column.numbers[row];
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

struct Groups {
  Groups(const Columns& columns, const RowIndices& rows) : of_row(GroupEqualRows(columns, rows)) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (of_row[i] == first.size()) {
        first.push_back(rows[i]);
        sizes.push_back(0);
      }
      ++sizes[of_row[i]];
    }
  }

  RowIndices of_row;
  RowIndices first;  // row of each group
  std::vector<double> sizes;
};

// For each of some distinct rows, the chance that another row has its value in this column.
std::vector<double> ChancesOfMatching(const Column& column, const RowIndices& rows) {
  const Groups values({&column}, rows);
  // No other row shows the chance of a lone value. For a number, how finely it is written does.
  double least = 1 / static_cast<double>(values.first.size());
  std::vector<double> sorted;
  for (const uint32_t row : column.is_text() ? RowIndices() : values.first) {
    if (!std::isnan(column.numbers[row])) sorted.push_back(column.numbers[row] / 2);
  }
  std::ranges::sort(sorted);
  for (size_t i = 1; i < sorted.size(); ++i) {
    least = std::min(least, (sorted[i] - sorted[i - 1]) / (sorted.back() - sorted.front()));
  }
  std::vector<double> chances;
  chances.reserve(rows.size());
  for (const uint32_t value : values.of_row) {
    chances.push_back(
        std::max((values.sizes[value] - 1) / static_cast<double>(rows.size()), least));
  }
  return chances;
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

RowIndices WithoutCopies(const Columns& predictors, const Column& target, const RowIndices& rows) {
  Columns all = predictors;
  all.push_back(&target);
  const Groups equal(all, rows);
  if (equal.first.size() == rows.size()) return rows;
  const Groups cells(predictors, rows);

  // How many other rows each cell of equal predictors should have, if the columns were independent.
  std::vector<double> company(cells.first.size(), static_cast<double>(rows.size()));
  for (const Column* column : predictors) {
    std::ranges::transform(company, ChancesOfMatching(*column, cells.first), company.begin(),
                           std::multiplies());
  }
  // They never quite are. But if cells often hold different targets, the predictors do repeat.
  double shared = 0;
  double mixed = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    shared += cells.sizes[cells.of_row[i]] > 1 ? 1 : 0;
    mixed += cells.sizes[cells.of_row[i]] > equal.sizes[equal.of_row[i]] ? 1 : 0;
  }
  const bool predictors_repeat = mixed > 0.1 * shared;
  std::vector<double> sizes = equal.sizes;
  std::ranges::nth_element(sizes, sizes.begin() + (std::ssize(sizes) / 2));
  const double usual_size = sizes[sizes.size() / 2];
  // With nothing but the target to go by, a few ties are only ties.
  if (predictors.empty() && usual_size == 1) return rows;

  const std::vector<double> of_target = ChancesOfMatching(target, equal.first);
  RowIndices kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t group = equal.of_row[i];
    const uint32_t cell = cells.of_row[i];
    const double others = cells.sizes[cell] - equal.sizes[group];
    const double expected =
        std::max({company[cell], others, predictors_repeat ? 1.0 : 0}) * of_target[group];
    const bool is_pile = others > 0 && equal.sizes[group] > 5 * usual_size;
    if (equal.first[group] == rows[i] || expected >= kPlausibleRepeats || is_pile)
      kept.push_back(rows[i]);
  }
  return kept;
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
    values.push_back(column.numbers[row]);
    if (values.back() != std::floor(values.back())) return false;
  }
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
  std::ranges::sort(rows, {}, [&](uint32_t row) { return counter.numbers[row]; });
  std::vector<double> y;
  for (const uint32_t row : rows) y.push_back(target[row]);
  if (classes) {
    y.erase(std::ranges::unique(y).begin(), y.end());
    return absl::flat_hash_set<double>(y.begin(), y.end()).size() == y.size();
  }
  if (!std::ranges::is_sorted(y) && !std::ranges::is_sorted(y, std::greater())) return false;
  // A sorted sample rises by fits and starts, where a trend without noise rises smoothly.
  double roughness = 0;
  for (size_t i = 2; i < y.size(); ++i) roughness += std::abs(y[i] - (2 * y[i - 1]) + y[i - 2]);
  return roughness > std::abs(y.back() - y.front()) / 2;
}

}  // namespace gpserve
