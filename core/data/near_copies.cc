#include "core/data/near_copies.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/data/sample.h"
#include "core/math/matrix.h"

namespace gpserve {
namespace {

constexpr size_t kMostClumpedRows = 200'000;
constexpr Index kMostCompared = 24;  // columns
constexpr Index kLargestClump = 16;

// The rows as points. A measure is in units of its spread, and unequal cells of any other column
// are 1 apart.
class Points {
 public:
  Points(const Columns& predictors, const RowIndices& rows, Job& job)
      : coordinates_(rows.size(), std::min(std::ssize(predictors), kMostCompared)) {
    Columns others;
    for (const Column* column : predictors) {
      if (measures_ == coordinates_.cols()) break;
      const double spread = SpreadOfMeasure(*column, rows);
      if (spread == 0) {
        others.push_back(column);
        continue;
      }
      const Eigen::ArrayXd values = ToVector(column->numbers)(rows);
      const double origin =
          *std::ranges::find_if(SpanOf(values), [](double value) { return std::isfinite(value); });
      coordinates_.col(measures_++) = values.isFinite()
                                          .select(((values / 2) - (origin / 2)) / spread * 2, 0)
                                          .min(1e9)
                                          .max(-1e9)
                                          .cast<float>();
    }
    for (Index j = measures_; measures_ >= 2 && j < coordinates_.cols(); ++j)
      std::ranges::copy(GroupEqualRows({others[static_cast<size_t>(j - measures_)]}, rows, job),
                        coordinates_.col(j).begin());
  }

  Index size() const { return coordinates_.rows(); }
  Index measures() const { return measures_; }
  const Eigen::ArrayXXf& coordinates() const { return coordinates_; }

  // Squared, from a row to each of some others. Among enough columns the furthest does not count,
  // since a copy may have a stamp of its own.
  Eigen::ArrayXf Distances(Index row, const Eigen::Ref<const Eigen::ArrayXXf>& others) const {
    constexpr Index kAtOnce = 16;  // whose sums stay in registers
    Eigen::ArrayXf distances(others.rows());
    const auto measure = [&](Index first, auto sums) {
      auto furthest = sums;
      for (Index j = 0; j < others.cols(); ++j) {
        const decltype(sums) squares =
            (decltype(sums)::Map(&others.coeffRef(first, j)) - coordinates_(row, j))
                .square()
                .min(j < measures_ ? INFINITY : 1);
        sums += squares.min(furthest);
        furthest = furthest.max(squares);
      }
      distances.segment(first, sums.size()) = measures_ > 3 ? sums : (sums + furthest).eval();
    };
    Index first = 0;
    for (; first + kAtOnce <= others.rows(); first += kAtOnce)
      measure(first, Eigen::Array<float, kAtOnce, 1>::Zero().eval());
    for (; first < others.rows(); ++first) measure(first, Eigen::Array<float, 1, 1>::Zero().eval());
    return distances;
  }

 private:
  Eigen::ArrayXXf coordinates_;
  Index measures_ = 0;
};

// The squared radii of the clumps around a sample of the rows, if many more have one than chance
// would give.
std::vector<WeightedValue> ProbeRadii(const Points& points, Job& job) {
  constexpr double kChance = 0.005;
  constexpr double kLeastClumped = 0.08;
  FloatMatrix nearest(std::min<Index>(points.size(), 200), (2 * kLargestClump) + 1);
  job.For(nearest.rows(), [&](Index probe) {
    Eigen::ArrayXf distances =
        points.Distances(probe * points.size() / nearest.rows(), points.coordinates());
    std::ranges::partial_sort_copy(SpanOf(distances), SpanOf(nearest.row(probe)));
  });
  // In d dimensions, twice the distance holds 2^d times the rows.
  std::vector<WeightedValue> growths;
  for (const auto row : nearest.rowwise())
    growths.push_back({(row[2 * kLargestClump] + 1e-30) / (row[kLargestClump] + 1e-30), 1});
  const double half_dimensions = std::min(1 / std::log2(Sample(growths).Quantile(0.5)),
                                          static_cast<double>(points.measures()) / 2);
  std::vector<WeightedValue> radii;
  for (const auto row : nearest.rowwise()) {
    for (Index k = 1; k < kLargestClump; ++k) {
      const double ratio = row[k] / (row[k + 1] + 1e-30);
      if (row[k + 1] == 0 || ratio > 0.25 ||
          std::pow(ratio, static_cast<double>(k) * half_dimensions) > kChance)
        continue;
      radii.push_back({row[k], 1});
      break;
    }
  }
  if (static_cast<double>(radii.size()) <
      std::max(kLeastClumped * static_cast<double>(nearest.rows()), 10.0))
    radii.clear();
  return radii;
}

}  // namespace

double SpreadOfMeasure(const Column& column, const RowIndices& rows) {
  constexpr size_t kSurveyed = 1000;
  std::vector<WeightedValue> values;
  const size_t stride = 1 + (rows.size() / kSurveyed);
  for (size_t i = 0; !column.is_text() && i < rows.size(); i += stride) {
    if (std::isfinite(column.numbers[rows[i]])) values.push_back({column.numbers[rows[i]], 1});
  }
  if (values.empty()) return 0;
  const Sample sample(std::move(values));
  return 5 * stride * sample.values().size() > rows.size() ? sample.RobustScale() : 0;
}

Clumps FindClumps(const Columns& predictors, const RowIndices& rows, Job& job) {
  constexpr Index kWindow = 200;  // the most rows on each side that are compared
  if (std::ssize(rows) <= 3 * kLargestClump || rows.size() > kMostClumpedRows) return {};
  const Points points(predictors, rows, job);
  if (points.measures() < 2) return {};
  const std::vector<WeightedValue> probed = ProbeRadii(points, job);
  if (probed.empty()) return {};
  const Sample radii(probed);
  const double reach = std::max(4 * radii.Quantile(0.5), radii.Quantile(0.8));
  Clumps clumps{Iota<uint32_t>(rows.size()),
                std::sqrt(radii.Quantile(0.5) / static_cast<double>(points.measures()))};
  // A row's clump lies near it along a measure, unless that is the stamp. So two are searched.
  for (const Index measure : {0, 1}) {
    const std::vector<Index> order = OrderOf(points.coordinates().col(measure));
    const Eigen::ArrayXXf sorted =
        points.coordinates()(order, Eigen::seqN(0, points.coordinates().cols()));
    ForBlocks(job, points.size(), 1024, [&](Index first, Index count) {
      for (Index place = first; place < first + count; ++place) {
        const Index from = std::max<Index>(place - kWindow, 0);
        const Index row = order[static_cast<size_t>(place)];
        uint32_t& leader = clumps.of_row[static_cast<size_t>(row)];
        const Eigen::ArrayXf distances = points.Distances(
            row, sorted.middleRows(from, std::min(place + kWindow, points.size()) - from));
        for (auto other = order.begin() + from; const float distance : distances) {
          if (distance <= reach) leader = std::min(leader, static_cast<uint32_t>(*other));
          ++other;
        }
      }
    });
  }
  for (uint32_t& leader : clumps.of_row) leader = clumps.of_row[leader];
  return clumps;
}

}  // namespace gpserve
