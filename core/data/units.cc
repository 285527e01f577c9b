#include "core/data/units.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kSearchedRows = 20'000;
constexpr size_t kMostCandidates = 12;
constexpr double kFewestValues = 7;  // in effect, for a column to count as continuous

// The chance that two different rows agree in all these columns.
double Agreement(const Columns& columns, const RowIndices& rows) {
  std::vector<double> sizes(rows.size());
  for (const uint32_t group : GroupEqualRows(columns, rows)) ++sizes[group];
  double pairs = 0;
  for (const double size : sizes) pairs += size * (size - 1);
  return pairs / static_cast<double>(rows.size() * (rows.size() - 1));
}

// Whether one column follows from the other smoothly, as a dose's square does: in order of one, the
// other moves in small steps.
bool IsAFunction(const Column& of, const Column& other, const RowIndices& rows) {
  std::vector<std::pair<double, double>> points;
  for (const uint32_t row : rows) {
    if (!std::isnan(of.numbers[row] + other.numbers[row]))
      points.emplace_back(of.numbers[row], other.numbers[row]);
  }
  std::ranges::sort(points);
  points.erase(std::ranges::unique(points).begin(), points.end());
  size_t turns = 0;
  for (size_t i = 2; i < points.size(); ++i)
    turns +=
        (points[i].second - points[i - 1].second) * (points[i - 1].second - points[i - 2].second) <
                0
            ? 1
            : 0;
  return 4 * turns < points.size();
}

}  // namespace

Columns ColumnsSharedByUnits(const Columns& predictors, const RowIndices& all_rows) {
  const RowIndices rows(all_rows.begin(), all_rows.begin() + static_cast<std::ptrdiff_t>(std::min(
                                                                 all_rows.size(), kSearchedRows)));
  if (static_cast<double>(rows.size()) < 2 * kFewestValues) return {};
  // Less agreement than this would leave most rows of the table on their own.
  const double least = 0.3 / static_cast<double>(all_rows.size());
  std::vector<std::pair<double, const Column*>> candidates;
  for (const Column* column : predictors) {
    if (column->is_text()) continue;
    const double agreement = Agreement({column}, rows);
    if (agreement > least && agreement < 1 / kFewestValues)
      candidates.emplace_back(agreement, column);
  }
  std::ranges::stable_sort(candidates, {}, &std::pair<double, const Column*>::first);
  candidates.resize(std::min(candidates.size(), kMostCandidates));

  // A pair starts a unit if agreeing in both is far likelier than it would be for independent
  // columns.
  Columns shared;
  double together = least;
  double best = 0;
  for (size_t i = 0; i < candidates.size(); ++i) {
    for (size_t j = i + 1; j < candidates.size(); ++j) {
      const auto& [first_agreement, first] = candidates[i];
      const auto& [second_agreement, second] = candidates[j];
      const double both = Agreement({first, second}, rows);
      const double excess = both / (first_agreement * second_agreement);
      if (both <= least || excess <= std::max(best, 3.0) || IsAFunction(*first, *second, rows) ||
          IsAFunction(*second, *first, rows))
        continue;
      shared = {first, second};
      together = both;
      best = excess;
    }
  }
  // A further column of the unit parts only rows that met by chance.
  for (const Column* column : shared.empty() ? Columns() : predictors) {
    if (column->is_text() || std::ranges::count(shared, column) > 0 ||
        shared.size() == kMostCandidates)
      continue;
    shared.push_back(column);
    const double with = Agreement(shared, rows);
    if (with > together * std::max(0.4, std::sqrt(Agreement({column}, rows)))) {
      together = with;
    } else {
      shared.pop_back();
    }
  }
  return shared;
}

}  // namespace gpserve
