// Whether the order of a table's rows is that of time.

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/prepare/preparation.h"
#include "core/prepare/screening.h"

namespace gpserve {
namespace {

// The set's rows in the table's order, with one of each cluster of copies. The table is cut into
// runs, within which all the columns that it is sorted by are constant.
struct Order {
  std::vector<Index> rows;
  std::vector<uint32_t> in_table;
  std::vector<bool> starts_run;

  // Whether the values only rise or only fall within each run, and change somewhere.
  bool IsSortedBy(std::span<const double> values) const {
    bool rises = false;
    bool falls = false;
    for (size_t k = 1; k < rows.size() && !(rises && falls); ++k) {
      if (starts_run[k]) continue;
      rises = rises || values[in_table[k]] > values[in_table[k - 1]];
      falls = falls || values[in_table[k]] < values[in_table[k - 1]];
    }
    return rises != falls;
  }

  // Whether each value fills so many stretches of the table, at most.
  template <typename Values>
  bool IsGatheredBy(const Values& values, size_t stretches) const {
    absl::flat_hash_set<typename Values::value_type> distinct;
    size_t changes = 0;
    for (size_t k = 1; k < rows.size(); ++k) {
      changes += values[in_table[k]] != values[in_table[k - 1]] ? 1 : 0;
      distinct.insert(values[in_table[k]]);
    }
    return changes > 0 && changes < stretches * distinct.size() && 2 * changes < rows.size();
  }
};

Order OrderOfTable(const Prepared& prepared) {
  constexpr Index kMostRows = 50'000;
  const TrainingRows& rows = prepared.rows;
  Order order;
  absl::flat_hash_set<Index> seen;
  for (const Index i : OrderOf(Eigen::VectorX<uint32_t>::Map(
           rows.index.data(), std::min(std::ssize(rows.index), kMostRows)))) {
    const uint32_t row = rows.index[static_cast<size_t>(i)];
    const Index cluster = rows.clusters.empty() ? kAlone : rows.clusters[static_cast<size_t>(i)];
    if ((cluster != kAlone && !seen.insert(cluster).second) ||
        (!order.rows.empty() && order.in_table.back() == row))
      continue;
    order.rows.push_back(i);
    order.in_table.push_back(row);
  }
  order.starts_run.resize(order.rows.size());
  order.starts_run.front() = true;
  return order;
}

// Returns false if the table is sorted by its target or stacked by a category, as no log is.
bool CutIntoRuns(const Columns& predictors, const Prepared& prepared, Order& order) {
  constexpr size_t kJoinedFiles = 3;  // each of which may be sorted
  const std::vector<double>& target = prepared.target.values;
  std::vector<std::span<const double>> keys;
  for (const Column* column : predictors) {
    if (std::ranges::find(prepared.summary.columns, column->name, &ColumnSummary::name)->kind ==
        ColumnKind::kIgnored)
      continue;
    if (column->is_text() && order.IsGatheredBy(column->text, 1)) return false;
    if (!column->is_text()) keys.emplace_back(column->numbers);
  }
  while (!order.IsGatheredBy(target, kJoinedFiles) && !order.IsSortedBy(target)) {
    const auto key =
        std::ranges::find_if(keys, [&](auto values) { return order.IsSortedBy(values); });
    if (key == keys.end()) return true;
    for (size_t k = 1; k < order.rows.size(); ++k) {
      if (std::islessgreater((*key)[order.in_table[k]], (*key)[order.in_table[k - 1]]))
        order.starts_run[k] = true;
    }
  }
  return false;
}

// The correlation of residuals among a few neighbours, each taken about the mean of its run.
bool NeighboursAreAlike(Matrix left, const Order& order) {
  constexpr Index kNeighbours = 10;
  constexpr double kEvidence = 5;  // in standard deviations
  constexpr double kLeastCorrelation = 0.02;
  double products = 0;
  double pairs = 0;
  double squares = 1e-30;
  for (Index first = 0, end = 1; end <= left.rows(); ++end) {
    if (end < left.rows() && !order.starts_run[static_cast<size_t>(end)]) continue;
    auto run = left.middleRows(first, end - first);
    run.rowwise() -= run.colwise().mean().eval();
    for (Index k = 0; k + kNeighbours <= run.rows(); k += kNeighbours) {
      const auto near = run.middleRows(k, kNeighbours);
      products += near.colwise().sum().squaredNorm() - near.squaredNorm();
      squares += (kNeighbours - 1) * near.squaredNorm();
      pairs += kNeighbours * (kNeighbours - 1);
    }
    first = end;
  }
  return pairs > 0 &&
         products / squares > std::max(kLeastCorrelation, kEvidence * std::sqrt(2 / pairs));
}

}  // namespace

bool IsSerial(const Columns& predictors, const Prepared& prepared) {
  constexpr Index kFewestRows = 100;
  const TrainingSet& set = prepared.set;
  // Without predictors, the question is what the values are like, and not what comes next.
  if (set.rows() < kFewestRows || set.dimensions() == 0) return false;
  Order order = OrderOfTable(prepared);
  if (!CutIntoRuns(predictors, prepared, order)) return false;
  const TrainingSet rows = set.FirstRows(std::ranges::max(order.rows) + 1);
  const auto in_order = [&](const std::vector<Index>& features) -> Matrix {
    const Matrix left = Unexplained(rows, features, prepared.classes());
    return left(order.rows, Eigen::seqN(0, left.cols()));
  };
  // The first look costs next to nothing, and settles it for most tables.
  return NeighboursAreAlike(in_order({}), order) &&
         NeighboursAreAlike(in_order(Iota(set.dimensions())), order);
}

}  // namespace gpserve
