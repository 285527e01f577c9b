#include "core/data/copies.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/data/near_copies.h"
#include "core/math/random.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// Rows are proposed as a cluster if fewer than this many such repeats were to be expected.
constexpr double kPlausibleRepeats = 0.1;
constexpr size_t kFewestPrinted = 20;  // distinct rows, that say anything by their counts
constexpr double kManyRepeats = 8;
constexpr double kFewestPeers = 5;  // clusters of about one size, that say how far targets agree
constexpr double kLeastAgreement = 0.5;

// The rows that are equal in some columns.
struct EqualRows {
  EqualRows(const Columns& columns, const RowIndices& rows, const std::vector<double>& counts,
            Job& job)
      : of_row(GroupEqualRows(columns, rows, job)) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (of_row[i] == first.size()) {
        first.push_back(rows[i]);
        sizes.push_back(0);
      }
      sizes[of_row[i]] += counts.empty() ? 1 : counts[i];
    }
  }

  RowIndices of_row;
  RowIndices first;  // row of each
  std::vector<double> sizes;
};

// For each of some distinct rows, the chance that another has its value in this column. For a
// number, that depends on how finely it is written.
Vector ChancesOfMatching(const Column& column, const RowIndices& rows, Job& job) {
  const EqualRows values({&column}, rows, {}, job);
  std::vector<double> sorted;
  for (const uint32_t row : column.is_text() ? RowIndices() : values.first) {
    if (!std::isnan(column.numbers[row])) sorted.push_back(column.numbers[row] / 2);
  }
  std::ranges::sort(sorted);
  double least = 1 / static_cast<double>(values.first.size());
  for (size_t i = 1; i < sorted.size(); ++i)
    least = std::min(least, (sorted[i] - sorted[i - 1]) / (sorted.back() - sorted.front()));
  return ((ToVector(values.sizes)(values.of_row).array() - 1) / static_cast<double>(rows.size()))
      .max(least);
}

// Repeats would not all come in multiples of one number, unless the whole table was copied.
double PrintingsOf(const EqualRows& equal) {
  size_t printings = 0;
  for (const double size : equal.sizes) printings = std::gcd(printings, static_cast<size_t>(size));
  return equal.sizes.size() < kFewestPrinted ? 1 : static_cast<double>(printings);
}

// Whether the rows look drawn at random from a few possible ones, which new rows will then be too.
// Each is met many times, and the numbers have at least a quarter of Poisson's variance.
bool DrawnFromAFew(const Vector& sizes) {
  return 2 * (sizes.array() >= kManyRepeats).count() > sizes.size() &&
         ColumnVariances(sizes)[0] > sizes.mean() / 4;
}

struct Proposals {
  std::map<Index, std::vector<size_t>> clusters;  // the places of their rows
  double jitter = 0;                              // as in Clumps
};

// Rows with equal or nearly equal predictors, where chance would give none; and else rows that are
// equal in the target too, where chance would give none of those.
Proposals Propose(const Columns& predictors, const Column& target, const RowIndices& rows,
                  const std::vector<double>& counts, const EqualRows& equal, Job& job) {
  const EqualRows cells(predictors, rows, counts, job);
  const Clumps clumps = FindClumps(predictors, cells.first, job);
  const auto clump_of = [&](size_t i) {
    return clumps.of_row.empty() ? cells.of_row[i] : clumps.of_row[cells.of_row[i]];
  };
  std::vector<double> sizes(cells.sizes.size());
  for (size_t i = 0; i < rows.size(); ++i) sizes[clump_of(i)] += counts[i];
  if (std::ranges::max(sizes) <= 1) return {};

  // How many other rows each cell should have, if the columns were independent.
  Vector company = Vector::Constant(std::ssize(sizes), static_cast<double>(equal.sizes.size()));
  for (auto column = predictors.begin();
       column != predictors.end() && company.maxCoeff() >= kPlausibleRepeats; ++column)
    company.array() *= ChancesOfMatching(**column, cells.first, job).array();
  const Vector of_target = ChancesOfMatching(target, equal.first, job);

  Proposals proposals{{}, clumps.jitter};
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t cell = cells.of_row[i];
    const uint32_t own = equal.of_row[i];
    const double others = cells.sizes[cell] - equal.sizes[own];
    if (sizes[clump_of(i)] > cells.sizes[cell] ||
        (cells.sizes[cell] > 1 && company[cell] < kPlausibleRepeats)) {
      proposals.clusters[clump_of(i)].push_back(i);
    } else if (equal.sizes[own] > 1 &&
               std::max(company[cell], others) * of_target[own] < kPlausibleRepeats / 2) {
      proposals.clusters[std::ssize(sizes) + own].push_back(i);
    }
  }
  return proposals;
}

// The share of the pairs of observations whose targets agree, among the first few of some rows.
double Agreement(std::span<const size_t> places, const Vector& targets,
                 const std::vector<double>& counts, double tolerance) {
  constexpr size_t kMostPaired = 100;
  places = places.first(std::min(places.size(), kMostPaired));
  double pairs = 0;
  double agreeing = 0;
  for (const size_t a : places) {
    for (const size_t b : places) {
      const double own = counts[a] * (counts[b] - (a == b ? 1 : 0));
      pairs += own;
      agreeing +=
          std::abs(targets[static_cast<Index>(a)] - targets[static_cast<Index>(b)]) <= tolerance
              ? own
              : 0;
    }
  }
  return pairs > 0 ? agreeing / pairs : 0;
}

}  // namespace

Copies FindCopies(const Columns& predictors, const Column& target, bool classes,
                  const RowIndices& rows, const std::vector<double>& counts, Job& job) {
  Columns all = predictors;
  all.push_back(&target);
  const EqualRows equal(all, rows, counts, job);
  const double printings = PrintingsOf(equal);
  Copies copies{{}, std::vector<double>(rows.size(), 1 / printings)};
  if (predictors.empty() || DrawnFromAFew(ToVector(equal.sizes) / printings)) return copies;
  const auto [proposed, jitter] = Propose(predictors, target, rows, counts, equal, job);
  if (proposed.empty()) return copies;

  const Vector targets = ToVector(target.numbers)(rows);
  // The target may have been jittered too.
  const double tolerance = classes ? 0 : 3 * jitter * SpreadOfMeasure(target, rows);
  std::vector<size_t> shuffled(rows.size());
  std::iota(shuffled.begin(), shuffled.end(), 0);
  Random(0).Shuffle(shuffled);
  const double by_chance =
      Agreement(shuffled, targets, std::vector<double>(rows.size(), 1), tolerance);
  absl::flat_hash_map<double, size_t> rows_of_target;
  for (const double y : targets) ++rows_of_target[y];

  struct Cluster {
    double size;
    double agreement;
    const std::vector<size_t>* places;
  };
  const Vector sizes = ToVector(counts);
  std::vector<Cluster> clusters;
  for (const auto& [key, places] : proposed) {
    // A class may well be one tight clump.
    const size_t alike = rows_of_target[targets[static_cast<Index>(places.front())]];
    if (classes && places.size() > 1 && alike < 2 * places.size()) continue;
    clusters.push_back(
        {sizes(places).sum(), Agreement(places, targets, counts, tolerance), &places});
  }
  std::ranges::stable_sort(clusters, std::greater(), &Cluster::size);

  // Each is judged with those that have at least a quarter of its size.
  double agreement = 0;
  size_t peers = 0;
  for (Index number = 0; const Cluster& cluster : clusters) {
    for (; peers < clusters.size() && 4 * clusters[peers].size >= cluster.size; ++peers)
      agreement += clusters[peers].agreement;
    const double kappa =
        ((agreement / static_cast<double>(peers)) - by_chance) / std::max(1 - by_chance, 1e-9);
    if (static_cast<double>(peers) < kFewestPeers || kappa < kLeastAgreement) continue;
    copies.clusters.resize(rows.size(), kAlone);
    for (const size_t i : *cluster.places) {
      copies.clusters[i] = number;
      // The design effect of a cluster with this correlation.
      copies.shares[i] /= 1 + (std::min(kappa, 1.0) * ((cluster.size / printings) - 1));
    }
    ++number;
  }
  return copies;
}

}  // namespace gpserve
