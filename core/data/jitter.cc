#include "core/data/jitter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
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
constexpr Index kWindow = 24;  // the rows on each side, along one direction, that are compared
constexpr size_t kLargestClump = 16;
constexpr float kIsolation =
    10;  // how many times further than its own rows a clump's neighbours lie
// Even along a line, chance puts only about a tenth of the rows in clumps.
constexpr double kLeastClumped = 0.2;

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
  std::ranges::sort(near);
  std::vector<Index> clump;
  for (size_t k = 0; k + 1 < kLargestClump; ++k) {
    clump.push_back(near[k].second);
    if (near[k].first > 0 && kIsolation * kIsolation * near[k].first < near[k + 1].first)
      return clump;
  }
  return {};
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

  // A few hundred rows tell whether there are clumps enough.
  const Index stride = 1 + (sorted.rows() / 500);
  Index clumped = 0;
  for (Index i = 0; i < sorted.rows(); i += stride)
    clumped += ClumpOf(sorted, i).empty() ? 0 : stride;
  if (static_cast<double>(clumped) < kLeastClumped * static_cast<double>(rows.size())) return rows;

  const RowIndices cells = GroupEqualRows(exact, rows);
  std::vector<bool> is_copy(rows.size());
  size_t agreeing = 0;
  size_t differing = 0;
  for (Index i = 0; const size_t own : order) {
    for (const Index place : ClumpOf(sorted, i++)) {
      const size_t other = order[static_cast<size_t>(place)];
      if (other > own || cells[other] != cells[own]) continue;
      const bool agree = target.numbers[rows[other]] == target.numbers[rows[own]];
      ++(agree ? agreeing : differing);
      is_copy[own] = is_copy[own] || agree;
    }
  }
  // If clumps often hold different targets, they are repeated measurements.
  if (20 * differing > agreeing) return rows;
  RowIndices kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!is_copy[i]) kept.push_back(rows[i]);
  }
  return kept;
}

}  // namespace gpserve
