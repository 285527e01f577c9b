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

  // Whether each value fills one stretch of the table, of several rows.
  bool IsGatheredBy(const std::vector<std::string>& text) const {
    absl::flat_hash_set<std::string> distinct;
    size_t stretches = 0;
    for (size_t k = 0; k < rows.size(); ++k) {
      const std::string& cell = text[in_table[k]];
      stretches += k == 0 || cell != text[in_table[k - 1]] ? 1 : 0;
      distinct.insert(cell);
    }
    return stretches > 1 && stretches == distinct.size() && 2 * stretches < rows.size();
  }

  // Whether a sort by the values has left its mark, even if it was rough, or done in parts, or rows
  // were added later: they seldom turn round, or they follow their places nearly as well as can be.
  bool BearsASortBy(std::span<const double> values) const {
    constexpr size_t kFewTurns = 4;  // of a few files that were each sorted, and then joined
    constexpr double kMostAgreement = 0.8;
    std::vector<double> own;
    for (const uint32_t row : in_table) own.push_back(values[row]);
    std::vector<double> sorted = own;
    std::ranges::sort(sorted);
    const auto agreement = [&](const std::vector<double>& list) {
      double sum = 0;
      for (double place = (1 - static_cast<double>(list.size())) / 2; const double value : list) {
        const auto [first, end] = std::ranges::equal_range(sorted, value);
        sum += place++ * static_cast<double>((first - sorted.begin()) + (end - sorted.begin()));
      }
      return std::abs(sum);
    };
    if (agreement(own) > kMostAgreement * agreement(sorted)) return true;
    own.erase(std::ranges::unique(own).begin(), own.end());
    size_t turns = 0;
    for (size_t k = 2; k < own.size(); ++k)
      turns += (own[k] > own[k - 1]) != (own[k - 1] > own[k - 2]) ? 1 : 0;
    return turns <= kFewTurns + (own.size() / 20);
  }
};

Order OrderOfTable(const Prepared& prepared) {
  constexpr Index kOrderedRows = 50'000;
  const TrainingRows& rows = prepared.rows;
  Order order;
  absl::flat_hash_set<Index> seen;
  for (const Index i : OrderOf(Eigen::VectorX<uint32_t>::Map(
           rows.index.data(), std::min(std::ssize(rows.index), kOrderedRows)))) {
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

// Returns false if the table is sorted by its target, stacked by a category, or in the order of a
// column that is to be ignored, as no log is.
bool CutIntoRuns(const Table& table, const Prepared& prepared, Order& order) {
  const std::vector<double>& target = prepared.target.values;
  if (order.BearsASortBy(target)) return false;
  std::vector<std::span<const double>> keys;
  for (const ColumnSummary& summary : prepared.summary.columns) {
    const Column& column = **table.Find(summary.name);
    if (column.is_text()) {
      if (order.IsGatheredBy(column.text)) return false;
    } else if (summary.kind != ColumnKind::kIgnored) {
      keys.emplace_back(column.numbers);
    } else if (order.IsSortedBy(column.numbers)) {
      return false;
    }
  }
  while (!order.IsSortedBy(target)) {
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

bool IsSerial(const Table& table, const Prepared& prepared) {
  constexpr Index kFewestRows = 100;
  const TrainingSet& set = prepared.set;
  // Without predictors, the question is what the values are like, and not what comes next.
  if (set.rows() < kFewestRows || set.dimensions() == 0) return false;
  Order order = OrderOfTable(prepared);
  if (!CutIntoRuns(table, prepared, order)) return false;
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
