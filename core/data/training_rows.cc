#include "core/data/training_rows.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>

#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/copies.h"
#include "core/data/errors.h"
#include "core/math/random.h"
#include "core/text/tokens.h"

namespace gpserve {
namespace {

// All ones if no column is named.
absl::StatusOr<std::vector<double>> ReadAmounts(const Table& table, const std::string& name,
                                                const std::string& what,
                                                const std::vector<double>& target) {
  if (name.empty()) return std::vector<double>(target.size(), 1.0);
  GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(name));
  GPSERVE_ASSIGN_OR_RETURN(const Numbers amounts, Numbers::Of(*column));
  for (size_t row = 0; row < target.size(); ++row) {
    if (!std::isnan(target[row]) && !(amounts.values()[row] >= 0)) {
      return CellError(name, row, "the " + what + " is missing or negative; give 0 or more");
    }
  }
  return amounts.values();
}

// A weight above 1 would say that the row was seen again, so the largest becomes 1. A few stray
// weights are trimmed first, or they would leave all the other rows next to nothing.
void ScaleToOne(const RowIndices& rows, std::vector<double>& weights) {
  constexpr double kMostTrimmed = 0.02;  // of the total
  std::vector<double> sorted;
  for (const uint32_t row : rows) sorted.push_back(weights[row]);
  std::ranges::sort(sorted);
  std::vector<double> below(sorted.size());  // in units of the largest, so that the sum is finite
  std::transform_inclusive_scan(sorted.begin(), sorted.end(), below.begin(), std::plus(),
                                [&](double w) { return w / sorted.back(); });
  const double fewest_rows = std::min(20.0, static_cast<double>(rows.size()) / 2);
  size_t top = sorted.size() - 1;
  const auto total_if_cut_at = [&](size_t i) {
    return below[i] + (static_cast<double>(sorted.size() - 1 - i) * sorted[i] / sorted.back());
  };
  while (top > 0 && total_if_cut_at(top) < fewest_rows * sorted[top] / sorted.back()) --top;
  for (const double total = total_if_cut_at(top);
       top > 0 && total_if_cut_at(top - 1) >= (1 - kMostTrimmed) * total;)
    --top;
  for (const uint32_t row : rows)
    weights[row] = std::max(Snap(std::min(weights[row] / sorted[top], 1.0)), 1e-9);
}

bool HasAStatedRole(const std::string& name, const FitOptions& options) {
  return std::ranges::count(options.categorical, name) > 0 ||
         std::ranges::count(options.text, name) > 0 || !options.PeriodsOf(name).empty() ||
         name == options.time || options.NamesGroups(name) || name == options.exposure;
}

bool HoldsFreeText(const Column& column, const RowIndices& rows) {
  constexpr size_t kSurveyed = 20'000;
  std::vector<std::string_view> cells;
  for (size_t i = 0; i < rows.size() && column.is_text(); i += 1 + (rows.size() / kSurveyed)) {
    if (!column.text[rows[i]].empty()) cells.emplace_back(column.text[rows[i]]);
  }
  return IsFreeText(cells);
}

void DiscountCopies(Copies copies, TrainingRows& rows) {
  double discounted = 0;
  for (size_t i = 0; const double share : copies.shares) {
    discounted += (1 - share) * rows.counts[i];
    rows.observations[i] /= copies.printings;
    rows.counts[i] *= share;
    rows.weights[i++] *= share;
  }
  rows.copies = static_cast<size_t>(std::llround(discounted));
  rows.clusters = std::move(copies.clusters);
}

}  // namespace

std::vector<WeightedValue> TrainingRows::Gather(std::span<const double> column, size_t most) const {
  std::vector<WeightedValue> values;
  values.reserve(std::min(most, size()));
  for (size_t i = 0; i < size() && values.size() < most; ++i) {
    if (!std::isnan(column[index[i]])) values.push_back({column[index[i]], weights[i]});
  }
  return values;
}

void TrainingRows::Rearrange(const std::vector<Piece>& pieces) {
  std::vector<Index> kept(pieces.size());
  std::ranges::transform(pieces, kept.begin(), &Piece::row);
  index = Chosen(index, kept);
  clusters = Chosen(clusters, kept);
  for (std::vector<double>* amounts : {&observations, &counts, &weights}) {
    *amounts = Chosen(*amounts, kept);
    for (size_t i = 0; const Piece& piece : pieces) (*amounts)[i++] *= piece.share;
  }
}

absl::StatusOr<TrainingRows> ChooseTrainingRows(const Table& table, const Columns& predictors,
                                                const Target& read, const FitOptions& options,
                                                Job& job) {
  const std::vector<double>& target = read.values;
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> counts,
                           ReadAmounts(table, options.count, "count", target));
  GPSERVE_ASSIGN_OR_RETURN(std::vector<double> weights,
                           ReadAmounts(table, options.weight, "weight", target));
  TrainingRows rows;
  RowIndices usable;
  double total = 0;
  for (uint32_t row = 0; row < target.size(); ++row) {
    rows.dropped += static_cast<size_t>(std::isnan(target[row]));
    if (std::isnan(target[row]) || counts[row] == 0 || weights[row] == 0) continue;
    usable.push_back(row);
    total += counts[row];
  }
  if (total < 1 - 1e-9 || total > limits::kTotalCount) {
    return ColumnError(options.count, "the counts sum to " + FormatNumber(total) +
                                          ", which is not between 1 and " +
                                          FormatNumber(limits::kTotalCount) +
                                          "; for relative weights, use weight");
  }
  rows.used = usable.size();

  const auto is_inferred = [&](const Column* column) {
    return !HasAStatedRole(column->name, options);
  };
  const auto is_identifier = [&](const Column* column) {
    return is_inferred(column) && total < 2 * static_cast<double>(rows.used) &&
           IsIdentifier(*column, usable);
  };
  const auto is_counter = [&](const Column* column) {
    return is_inferred(column) && IsCounter(*column, usable);
  };
  const Column targets{.name = {}, .numbers = target};
  if (!options.weight.empty()) ScaleToOne(usable, weights);

  Columns compared = {&targets};
  Columns
      measured;  // A copy may have been given a name or a number of its own, but a date is data.
  for (const Column* column : predictors) {
    const bool text = std::ranges::count(options.text, column->name) > 0 ||
                      (is_inferred(column) && HoldsFreeText(*column, usable));
    if (text) rows.texts.push_back(column);
    if (is_identifier(column)) {
      rows.identifiers.push_back(column);
      if (text) compared.push_back(column);
      continue;
    }
    compared.push_back(column);
    const bool counter = is_counter(column);
    if (counter) rows.counters.push_back(column);
    if (!counter || std::ranges::count(options.dates, column->name) > 0) measured.push_back(column);
  }
  rows.index.reserve(usable.size());
  rows.counts.reserve(usable.size());
  rows.weights.reserve(usable.size());
  for (size_t i = 0; const uint32_t group : GroupEqualRows(compared, usable, job)) {
    const uint32_t row = usable[i++];
    if (group == rows.size()) {
      rows.index.push_back(row);
      rows.counts.push_back(0);
      rows.weights.push_back(0);
    }
    rows.counts[group] += counts[row];
    rows.weights[group] += counts[row] * weights[row];
  }

  rows.observations = rows.counts;
  // Whoever gives counts has said how often each row was seen.
  if (options.count.empty())
    DiscountCopies(
        FindCopies(measured, targets, read.labels.has_value(), rows.index, rows.counts, job), rows);

  std::vector<Piece> shuffled(rows.size());
  for (Index row = 0; Piece & piece : shuffled) piece.row = row++;
  Random(options.seed).Shuffle(shuffled);
  rows.Rearrange(shuffled);
  return rows;
}

}  // namespace gpserve
