#include "core/data/jitter.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "core/data/sample.h"
#include "core/math/matrix.h"

namespace gpserve {
namespace {

constexpr size_t kFewestRows = 40;
constexpr size_t kMostRows = 200'000;
constexpr size_t kSurveyed = 2000;
constexpr size_t kMostMeasures = 16;
constexpr Index kWindow = 40;  // the rows on each side, along one direction, that are compared
constexpr size_t kLargestClump = 32;
constexpr float kIsolation =
    10;  // how many times further than its own rows a clump's neighbours lie
// Even along a line, chance puts only about a tenth of the rows in clumps.
constexpr double kLeastClumped = 0.2;
constexpr double kFewestClumped = 15;
constexpr double kJitterOfATarget = 0.02;  // of its spread, at most

// The spread of a column of numbers that seldom tie; or else 0.
double SpreadOfMeasure(const Column& column, const RowIndices& rows) {
  std::vector<WeightedValue> values;
  const size_t stride = 1 + (rows.size() / kSurveyed);
  for (size_t i = 0; !column.is_text() && i < rows.size(); i += stride) {
    if (std::isfinite(column.numbers[rows[i]])) values.push_back({column.numbers[rows[i]], 1});
  }
  if (values.empty()) return 0;
  const Sample sample(std::move(values));
  return 2 * stride * sample.values().size() > rows.size() ? sample.RobustScale() : 0;
}

// The rows' measures in units of their spreads, and the rest of their predictors.
struct Split {
  FloatMatrix measures;
  Columns exact;
};

Split SplitColumns(const Columns& predictors, const RowIndices& rows) {
  Split split;
  std::vector<Eigen::VectorXf> measures;
  for (const Column* column : predictors) {
    const double spread = SpreadOfMeasure(*column, rows);
    if (spread == 0) split.exact.push_back(column);
    if (spread == 0 || measures.size() == kMostMeasures) continue;
    const auto values = ToVector(column->numbers)(rows).array().eval();
    const double origin =
        *std::ranges::find_if(SpanOf(values), [](double value) { return std::isfinite(value); });
    measures.emplace_back(values.isFinite()
                              .select(((values / 2) - (origin / 2)) / spread, 0)
                              .min(1e9)
                              .max(-1e9)
                              .cast<float>());
  }
  split.measures = FloatMatrix::NullaryExpr(
      std::ssize(rows), std::ssize(measures),
      [&](Index i, Index j) { return measures[static_cast<size_t>(j)][i]; });
  return split;
}

// The other rows of the clump that holds a row, if there is one.
std::vector<Index> ClumpOf(const FloatMatrix& sorted, Index row) {
  std::vector<std::pair<float, Index>> near;
  for (Index other = std::max<Index>(row - kWindow, 0);
       other < std::min(row + kWindow + 1, sorted.rows()); ++other) {
    if (other != row) near.emplace_back((sorted.row(row) - sorted.row(other)).squaredNorm(), other);
  }
  std::ranges::partial_sort(near, near.begin() + kLargestClump);
  std::vector<Index> clump;
  for (size_t k = 0; k + 1 < kLargestClump; ++k) {
    clump.push_back(near[k].second);
    if (near[k].first > 0 && kIsolation * kIsolation * near[k].first < near[k + 1].first)
      return clump;
  }
  return {};
}

// Whether many of the rows lie in clumps, or many of those of one class. It looks at a sample.
bool AreClumped(const FloatMatrix& sorted, const std::vector<double>& classes) {
  std::map<double, std::pair<double, double>> clumped_of_seen;
  for (size_t i = 0; i < classes.size(); i += 1 + (classes.size() / kSurveyed)) {
    auto& [clumped, seen] = clumped_of_seen[classes[i]];
    clumped += ClumpOf(sorted, static_cast<Index>(i)).empty() ? 0 : 1;
    ++seen;
  }
  return std::ranges::any_of(clumped_of_seen | std::views::values, [](const auto& counts) {
    return counts.first >= std::max(kFewestClumped, kLeastClumped * counts.second);
  });
}

}  // namespace

RowIndices WithoutJitteredCopies(const Columns& predictors, const Column& target,
                                 const RowIndices& rows) {
  if (rows.size() < kFewestRows || rows.size() > kMostRows) return rows;
  const auto [measures, exact] = SplitColumns(predictors, rows);
  if (measures.cols() < 2) return rows;
  Random random(0);
  const Eigen::VectorXf shadows = measures * Normals<float>(measures.cols(), 1, random);
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return shadows[static_cast<Index>(i)]; });
  const FloatMatrix sorted = measures(order, Eigen::seqN(0, measures.cols()));

  // A target that seldom repeats has no classes, and one that never does may have been jittered
  // too.
  constexpr size_t kMostClasses = 20;
  const bool has_classes = std::ranges::max(GroupEqualRows({&target}, rows)) < kMostClasses;
  std::vector<double> classes(rows.size());
  std::ranges::transform(order, classes.begin(),
                         [&](size_t i) { return has_classes ? target.numbers[rows[i]] : 0; });
  if (!AreClumped(sorted, classes)) return rows;
  const double tolerance = kJitterOfATarget * SpreadOfMeasure(target, rows);
  const auto agree = [&](size_t a, size_t b) {
    return std::abs(target.numbers[rows[a]] - target.numbers[rows[b]]) <= tolerance;
  };

  const RowIndices cells = GroupEqualRows(exact, rows);
  std::vector<bool> is_copy(rows.size());
  double differing = 0;
  double by_chance = 0;
  for (Index i = 0; const size_t own : order) {
    for (const Index place : ClumpOf(sorted, i++)) {
      const size_t other = order[static_cast<size_t>(place)];
      if (other > own || cells[other] != cells[own]) continue;
      is_copy[own] = is_copy[own] || agree(own, other);
      differing += agree(own, other) ? 0 : 1;
      by_chance += agree(own, random.Below(rows.size())) ? 0 : 1;
    }
  }
  // Targets that differ within clumps, not far less often than between any rows, are repeated
  // measurements.
  if (10 * (differing + 1) > by_chance) return rows;
  RowIndices kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!is_copy[i]) kept.push_back(rows[i]);
  }
  return kept;
}

}  // namespace gpserve
