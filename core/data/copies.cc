#include "core/data/copies.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/data/near_copies.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

// Rows are proposed as a cluster if fewer than this many such repeats were to be expected.
constexpr double kPlausibleRepeats = 0.1;
constexpr size_t kFewestPrinted = 20;  // distinct rows, that say anything by their counts

constexpr double kFewestPeers = 5;  // clusters of about one size, that say how far targets agree
constexpr double kSmallestPile = 5;
constexpr double kLeastAgreement = 0.5;

// The rows that are equal in some columns.
struct EqualRows {
  EqualRows(const Columns& columns, const RowIndices& rows, const std::vector<double>& counts,
            Job& job)
      : of_row(GroupEqualRows(columns, rows, job)) {
    first.reserve(rows.size());
    sizes.reserve(rows.size());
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

// For each of some distinct rows, how many others have all its measurements. Then those values,
// such as the zeros of a visitor who left at once, come again by themselves.
Vector SharersOfMeasures(Columns predictors, const RowIndices& rows, Job& job) {
  std::erase_if(predictors,
                [&](const Column* column) { return SpreadOfMeasure(*column, rows) == 0; });
  if (predictors.empty()) return Vector::Zero(std::ssize(rows));
  const EqualRows equal(predictors, rows, {}, job);
  return ToVector(equal.sizes)(equal.of_row).array() - 1;
}

using Proposal = std::map<Index, std::vector<size_t>>;  // the places of each cluster's rows

// Where chance would give no such rows.
struct Proposals {
  Proposal alike;     // with equal or nearly equal predictors
  Proposal equal;     // in the target too
  double jitter = 0;  // as in Clumps
};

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
  const Vector sharers = SharersOfMeasures(predictors, cells.first, job);
  const Vector of_target = ChancesOfMatching(target, equal.first, job);

  Proposals proposals{{}, {}, clumps.jitter};
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t cell = cells.of_row[i];
    const uint32_t own = equal.of_row[i];
    const double others = cells.sizes[cell] - equal.sizes[own];
    const double expected =
        std::max(company[cell], cells.sizes[cell] < kSmallestPile ? 0 : sharers[cell]);
    const bool clumped =
        sizes[clump_of(i)] > cells.sizes[cell] && cells.sizes[cell] < kSmallestPile;
    if (clumped || (cells.sizes[cell] > 1 && expected < kPlausibleRepeats))
      proposals.alike[clump_of(i)].push_back(i);
    if (equal.sizes[own] > 1 && std::max(expected, others) * of_target[own] < kPlausibleRepeats / 2)
      proposals.equal[own].push_back(i);
  }
  return proposals;
}

// Rows that alone share both a target and a measure, as copies do whose other cells were changed.
Proposal ProposeEdited(const Columns& predictors, const Column& target, const RowIndices& rows,
                       Job& job) {
  constexpr int kMostSearched = 3;
  if (SpreadOfMeasure(target, rows) == 0) return {};
  const EqualRows targets({&target}, rows, {}, job);
  Proposal proposal;
  int searched = targets.first.size() < rows.size() ? 0 : kMostSearched;
  for (auto column = predictors.begin(); column != predictors.end() && searched < kMostSearched;
       ++column) {
    if (SpreadOfMeasure(**column, rows) == 0) continue;
    ++searched;
    const EqualRows values({*column}, rows, {}, job);
    const EqualRows both({*column, &target}, rows, {}, job);
    Proposal found;
    for (size_t i = 0; i < rows.size(); ++i) {
      const double size = both.sizes[both.of_row[i]];
      if (size > 1 && size == targets.sizes[targets.of_row[i]] &&
          size == values.sizes[values.of_row[i]])
        found[targets.of_row[i]].push_back(i);
    }
    proposal.merge(found);
  }
  return proposal;
}

// The share of the pairs of observations whose targets agree, among the first few of some rows.
double ShareAgreeing(std::span<const size_t> places, const Vector& targets,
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

// Judges proposed clusters by how far their targets agree.
class CopyJudge {
 public:
  CopyJudge(Vector targets, bool classes, const std::vector<double>& counts, double tolerance)
      : targets_(std::move(targets)), classes_(classes), counts_(counts), tolerance_(tolerance) {
    std::vector<size_t> shuffled = Iota<size_t>(counts.size());
    Random(0).Shuffle(shuffled);
    by_chance_ =
        ShareAgreeing(shuffled, targets_, std::vector<double>(counts.size(), 1), tolerance);
    for (const double y : targets_) ++rows_of_target_[y];
  }

  // Rows that already have a cluster keep it.
  void Accept(const Proposal& proposal, Copies& copies) const {
    std::vector<Cluster> clusters;
    for (const auto& [key, places] : proposal) {
      // A class may well be one tight clump.
      const size_t alike = rows_of_target_.at(targets_[static_cast<Index>(places.front())]);
      if (classes_ && places.size() > 1 && alike < 2 * places.size()) continue;
      double size = 0;
      for (const size_t i : places) size += counts_[i];
      clusters.push_back({size, ShareAgreeing(places, targets_, counts_, tolerance_), &places});
    }
    std::ranges::stable_sort(clusters, std::greater(), &Cluster::size);

    // Each is judged with those that have at least a quarter of its size.
    double agreement = 0;
    size_t peers = 0;
    for (const auto& [size, own, places] : clusters) {
      for (; peers < clusters.size() && 4 * clusters[peers].size >= size; ++peers)
        agreement += clusters[peers].agreement;
      const double kappa =
          ((agreement / static_cast<double>(peers)) - by_chance_) / std::max(1 - by_chance_, 1e-9);
      // Copying makes many clusters of a size, and a common kind of row makes one large one.
      const double repeats = size / copies.printings;
      const bool pile = repeats >= kSmallestPile &&
                        static_cast<double>(peers) < std::max(kFewestPeers, repeats / 4);
      if (pile || kappa < kLeastAgreement) continue;
      copies.clusters.resize(counts_.size(), kAlone);
      if (copies.clusters[places->front()] != kAlone) continue;
      for (const size_t i : *places) {
        copies.clusters[i] = static_cast<Index>(places->front());
        // The design effect of a cluster with this correlation.
        copies.shares[i] =
            1 / (copies.printings + (std::min(kappa, 1.0) * (size - copies.printings)));
      }
    }
  }

 private:
  struct Cluster {
    double size;
    double agreement;
    const std::vector<size_t>* places;
  };

  Vector targets_;
  bool classes_;
  const std::vector<double>& counts_;
  double tolerance_;
  double by_chance_ = 0;
  absl::flat_hash_map<double, size_t> rows_of_target_;
};

}  // namespace

Copies FindCopies(const Columns& predictors, const Column& target, bool classes,
                  const RowIndices& rows, const std::vector<double>& counts, Job& job) {
  Columns all = predictors;
  all.push_back(&target);
  const EqualRows equal(all, rows, counts, job);
  const double printings = PrintingsOf(equal);
  Copies copies{{}, std::vector<double>(rows.size(), 1 / printings), printings};
  if (predictors.empty()) return copies;
  const Proposals proposals = Propose(predictors, target, rows, counts, equal, job);
  const Proposal edited = classes ? Proposal() : ProposeEdited(predictors, target, rows, job);
  if (proposals.alike.empty() && proposals.equal.empty() && edited.empty()) return copies;

  // The target may have been jittered too.
  const double tolerance = classes ? 0 : 3 * proposals.jitter * SpreadOfMeasure(target, rows);
  const CopyJudge judge(ToVector(target.numbers)(rows), classes, counts, tolerance);
  judge.Accept(proposals.alike, copies);
  judge.Accept(proposals.equal, copies);
  judge.Accept(edited, copies);
  return copies;
}

}  // namespace gpserve
