#include "core/data/copies.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/data/jitter.h"
#include "core/math/random.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// A row is a copy if fewer than this many repeats of it were to be expected.
constexpr double kPlausibleRepeats = 0.05;
constexpr size_t kFewestGroups = 20;  // that say anything by their sizes
constexpr double kManyRepeats = 8;

struct Groups {
  Groups(const Columns& columns, const RowIndices& rows, Job& job)
      : of_row(GroupEqualRows(columns, rows, job)) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (of_row[i] == first.size()) {
        first.push_back(rows[i]);
        sizes.push_back(0);
      }
      ++sizes[of_row[i]];
    }
  }

  double UsualSize() const {
    std::vector<double> sorted = sizes;
    std::ranges::nth_element(sorted, sorted.begin() + (std::ssize(sorted) / 2));
    return sorted[sorted.size() / 2];
  }

  RowIndices of_row;
  RowIndices first;  // row of each group
  std::vector<double> sizes;
};

// The chance of meeting a given one of a column's distinct values. For a number, that depends on
// how finely it is written.
double Resolution(const Column& column, const Groups& values) {
  double least = 1 / static_cast<double>(values.first.size());
  std::vector<double> sorted;
  for (const uint32_t row : column.is_text() ? RowIndices() : values.first) {
    if (!std::isnan(column.numbers[row])) sorted.push_back(column.numbers[row] / 2);
  }
  std::ranges::sort(sorted);
  for (size_t i = 1; i < sorted.size(); ++i) {
    least = std::min(least, (sorted[i] - sorted[i - 1]) / (sorted.back() - sorted.front()));
  }
  return least;
}

// For each of some distinct rows, the chance that another row has its value in this column.
std::vector<double> ChancesOfMatching(const Column& column, const RowIndices& rows, Job& job) {
  const Groups values({&column}, rows, job);
  const double least = Resolution(column, values);
  std::vector<double> chances;
  chances.reserve(rows.size());
  for (const uint32_t value : values.of_row) {
    chances.push_back(
        std::max((values.sizes[value] - 1) / static_cast<double>(rows.size()), least));
  }
  return chances;
}

// Whether the rows look drawn at random from a few possible ones, which new rows will then be too.
// Each is met many times, and the numbers have at least a quarter of Poisson's variance.
bool DrawnFromAFew(const Groups& equal) {
  const auto groups = static_cast<double>(equal.sizes.size());
  const double mean = static_cast<double>(equal.of_row.size()) / groups;
  double variance = 0;
  for (const double size : equal.sizes) variance += Square(size - mean) / groups;
  return equal.UsualSize() >= kManyRepeats && variance > mean / 4;
}

// Repeats would not all come in multiples of one number, unless the whole table was copied.
RowIndices OneOfEachPrinting(const Groups& equal, const RowIndices& rows) {
  if (equal.sizes.size() < kFewestGroups) return rows;
  size_t printings = 0;
  for (const double size : equal.sizes) printings = std::gcd(printings, static_cast<size_t>(size));
  std::vector<size_t> seen(equal.sizes.size());
  RowIndices kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (seen[equal.of_row[i]]++ % printings == 0) kept.push_back(rows[i]);
  }
  return kept;
}

RowIndices WithoutExactCopies(const Columns& predictors, const Column& target,
                              const RowIndices& rows, Job& job) {
  Columns all = predictors;
  all.push_back(&target);
  const Groups equal(all, rows, job);
  if (equal.first.size() == rows.size()) return rows;
  if (const RowIndices once = OneOfEachPrinting(equal, rows); once.size() < rows.size())
    return WithoutExactCopies(predictors, target, once, job);
  if (DrawnFromAFew(equal)) return rows;
  const Groups cells(predictors, rows, job);

  // How many other rows each cell of equal predictors should have, if the columns were independent.
  std::vector<double> company(cells.first.size(), static_cast<double>(rows.size()));
  for (const Column* column : predictors) {
    std::ranges::transform(company, ChancesOfMatching(*column, cells.first, job), company.begin(),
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
  const double usual_size = equal.UsualSize();
  // With nothing but the target to go by, a few ties are only ties.
  if (predictors.empty() && usual_size == 1) return rows;

  const std::vector<double> of_target = ChancesOfMatching(target, equal.first, job);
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

// Judges two rows by how far apart random pairs of rows are in each predictor.
class Likeness {
 public:
  Likeness(const Columns& predictors, const RowIndices& rows)
      : predictors_(predictors), rows_(rows.size()) {
    Random random(0);
    for (const Column* column : predictors) {
      std::vector<double>& distances = distances_.emplace_back(std::min(rows.size(), kMostPairs));
      for (double& distance : distances) {
        const size_t first = random.Below(rows.size());
        distance = Distance(*column, rows[first],
                            rows[(first + 1 + random.Below(rows.size() - 1)) % rows.size()]);
      }
      std::ranges::sort(distances);
    }
  }

  // Whether they are closer than any other row should be. A few cells, such as an id or a time of
  // loading, may differ.
  bool AreTwins(uint32_t a, uint32_t b) const {
    auto expected = static_cast<double>(rows_);
    int unlike = 0;
    for (size_t j = 0; j < predictors_.size() && unlike <= kMostUnlike; ++j) {
      const std::optional<double> chance = ChanceOfBeingAsNear(j, a, b);
      unlike += chance ? 0 : 1;
      expected *= chance.value_or(1);
    }
    return unlike <= kMostUnlike && expected < 0.5;
  }

  // Whether a row is as near to `a` as `b` is, in each column in which those two are alike.
  bool IsAsNear(uint32_t row, uint32_t a, uint32_t b) const {
    for (size_t j = 0; j < predictors_.size(); ++j) {
      const Column& column = *predictors_[j];
      if (Distance(column, a, row) > Distance(column, a, b) && ChanceOfBeingAsNear(j, a, b))
        return false;
    }
    return true;
  }

 private:
  static constexpr size_t kMostPairs = 4096;
  static constexpr int kMostUnlike = 2;
  static constexpr double kNear = 0.03;

  static double Distance(const Column& column, uint32_t a, uint32_t b) {
    if (column.is_text()) return column.text[a] == column.text[b] ? 0 : 1;
    const double first = column.numbers[a];
    const double second = column.numbers[b];
    if (std::isnan(first) || std::isnan(second))
      return std::isnan(first) == std::isnan(second) ? 0 : INFINITY;
    return std::abs(first - second);
  }

  // Nothing if the two cells are not alike.
  std::optional<double> ChanceOfBeingAsNear(size_t j, uint32_t a, uint32_t b) const {
    const double distance = Distance(*predictors_[j], a, b);
    const auto nearer = std::ranges::upper_bound(distances_[j], distance) - distances_[j].begin();
    const double chance =
        std::max(static_cast<double>(nearer), 0.1) / static_cast<double>(distances_[j].size());
    return distance > 0 && chance > kNear ? std::nullopt : std::optional(chance);
  }

  const Columns& predictors_;
  size_t rows_;
  std::vector<std::vector<double>> distances_;  // of each predictor, in order
};

// A copy that was rounded, or stamped anew, still has some finely written number of its original.
RowIndices WithoutNearCopies(const Columns& predictors, const Column& target, const Column& key,
                             const RowIndices& rows, Job& job) {
  const Groups ties({&key}, rows, job);
  if (ties.first.size() == rows.size() || ties.UsualSize() >= kManyRepeats) return rows;
  // A tie in the target is evidence beside that of the predictors. One in a predictor is part of
  // it.
  const double chance_ties = static_cast<double>(rows.size()) * Resolution(key, ties);
  if (chance_ties > (&key == &target ? 1 : kPlausibleRepeats)) return rows;
  const Likeness likeness(predictors, rows);
  RowIndices kept;
  std::vector<std::pair<uint32_t, uint32_t>> twins;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t first = ties.first[ties.of_row[i]];
    const bool is_twin = first != rows[i] && ties.sizes[ties.of_row[i]] < 2 * kManyRepeats &&
                         target.numbers[first] == target.numbers[rows[i]] &&
                         likeness.AreTwins(first, rows[i]);
    if (is_twin) {
      twins.emplace_back(first, rows[i]);
    } else {
      kept.push_back(rows[i]);
    }
  }
  // Where ties come by chance, so do a few twins.
  const size_t fewest = chance_ties > kPlausibleRepeats ? 3 + (rows.size() / 50) : 1;
  if (twins.size() < (&key == &target ? fewest : kFewestGroups)) return rows;
  // If they also have twins with other targets, they are the runs of a design, or measurements of
  // one subject.
  constexpr size_t kMostSearched = 20'000;
  const auto searched = std::span(rows).first(std::min(rows.size(), kMostSearched));
  twins.resize(std::min(twins.size(), kFewestGroups));
  const auto has_another_outcome = [&](const auto& pair) {
    return std::ranges::any_of(searched, [&](uint32_t row) {
      return target.numbers[row] != target.numbers[pair.first] &&
             likeness.IsAsNear(row, pair.first, pair.second);
    });
  };
  return 2 * std::ranges::count_if(twins, has_another_outcome) < std::ssize(twins) ? kept : rows;
}

}  // namespace

RowIndices WithoutCopies(const Columns& predictors, const Column& target, const RowIndices& rows,
                         Job& job) {
  constexpr int kMostKeys = 4;
  RowIndices kept = WithoutNearCopies(predictors, target, target,
                                      WithoutExactCopies(predictors, target, rows, job), job);
  for (int keys = 0; const Column* key : predictors) {
    if (!key->is_text() && keys++ < kMostKeys)
      kept = WithoutNearCopies(predictors, target, *key, kept, job);
  }
  return WithoutJitteredCopies(predictors, target, kept);
}

}  // namespace gpserve
