#include "core/trees/bins.h"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/data/column_encoding.h"

namespace gpserve {
namespace {

constexpr Index kSurveyed = 20'000;
constexpr size_t kMostBundled = 255;

// Half of them split the rows evenly, and half the distinct values, so that a pile of one value
// does not leave the rest a single bin.
std::vector<Cut> CutsOf(Features x, Index feature, Index most_bins) {
  std::vector<float> sorted(x.col(feature).begin(), x.col(feature).end());
  boost::sort::pdqsort_branchless(sorted.begin(), sorted.end());
  std::vector<float> distinct = sorted;
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());

  std::vector<bool> cut_after(distinct.size(), std::ssize(distinct) <= most_bins);
  for (size_t k = 1, half = static_cast<size_t>(most_bins) / 2; k < half; ++k) {
    cut_after[static_cast<size_t>(
        std::ranges::lower_bound(distinct, sorted[k * sorted.size() / half]) - distinct.begin())] =
        true;
    cut_after[((2 * k) + 1) * distinct.size() / (2 * half)] = true;
  }
  std::vector<Cut> cuts;
  for (size_t i = 0; i + 1 < distinct.size(); ++i) {
    // Between neighbouring floats, the midpoint rounds towards the first.
    if (cut_after[i])
      cuts.push_back({feature, std::min(std::midpoint(distinct[i], distinct[i + 1]),
                                        std::nextafter(distinct[i + 1], -INFINITY))});
  }
  return cuts;
}

std::vector<BinnedRows::Axis> FindAxes(const TrainingSet& set, Index most_bins, Job& job) {
  const Features x = set.First(kSurveyed);
  std::vector<std::vector<Cut>> of_feature(static_cast<size_t>(x.cols()));
  job.For(x.cols(), [&](Index j) { of_feature[static_cast<size_t>(j)] = CutsOf(x, j, most_bins); });

  std::vector<BinnedRows::Axis> axes;
  for (std::vector<Cut>& cuts : of_feature) {
    if (cuts.empty()) continue;
    const auto column = [&](const Cut& cut) {
      return set.column_of_feature[static_cast<size_t>(cut.feature)];
    };
    const bool indicator = cuts.size() == 1 && cuts.front().threshold == kIndicatorHeight / 2;
    if (indicator && !axes.empty() && !axes.back().ordered &&
        axes.back().cuts.size() < kMostBundled &&
        column(axes.back().cuts.front()) == column(cuts.front())) {
      axes.back().cuts.push_back(cuts.front());
    } else {
      axes.push_back({std::move(cuts), !indicator});
    }
  }
  return axes;
}

uint8_t BinOf(const BinnedRows::Axis& axis, const float* row) {
  const auto passes = [&](const Cut& cut) { return row[cut.feature] > cut.threshold; };
  if (axis.ordered)
    return static_cast<uint8_t>(std::ranges::partition_point(axis.cuts, passes) -
                                axis.cuts.begin());
  const auto passed = std::ranges::find_if(axis.cuts, passes);
  return static_cast<uint8_t>(passed == axis.cuts.end() ? 0 : passed - axis.cuts.begin() + 1);
}

}  // namespace

BinnedRows::BinnedRows(const TrainingSet& set, const std::vector<Index>& rows, Index most_bins,
                       Job& job)
    : axes(FindAxes(set, most_bins, job)), by_row(rows.size(), axes.size()) {
  ForBlocks(job, by_row.rows(), 1024, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const float* row = set.x.row(rows[static_cast<size_t>(i)]).data();
      std::ranges::transform(axes, by_row.row(i).begin(),
                             [&](const Axis& axis) { return BinOf(axis, row); });
    }
  });
  by_axis = by_row.transpose();
}

}  // namespace gpserve
