#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

constexpr Index kFirstPoints = 1000;
constexpr size_t kLeaders = 4;
constexpr Index kMovesOfALeader = 50;
constexpr int kRounds = 9;

absl::Status CheckCategories(const SearchRange& range, const Encoder& encoder) {
  for (size_t column = 0; column < encoder.columns(); ++column) {
    if (encoder.name_of_column(column) != range.column || !encoder.is_categorical(column)) continue;
    const Column listed{.name = range.column, .text = range.categories};
    GPSERVE_ASSIGN_OR_RETURN(const Numbers codes, encoder.encoding(column).Read(listed, 0));
    // One that was never tried is worth a run, but if none was, they are surely misspelt.
    if (std::ranges::all_of(codes.values(),
                            [](double code) { return code == Categories::kUnseen; }))
      return ColumnError(range.column,
                         "the model has seen none of its range's categories, such as " +
                             Quoted(range.categories.front()));
  }
  return absl::OkStatus();
}

absl::Status Check(const SearchRange& range, const Encoder& encoder) {
  if (!range.categories.empty()) return CheckCategories(range, encoder);
  const bool ordered = range.low <= range.high && std::isfinite(range.high - range.low);
  if (!ordered)
    return ColumnError(range.column, "its range needs two finite ends, the lower first");
  if (range.log && range.low <= 0)
    return ColumnError(range.column, "a range on a log scale must start above 0");
  if (range.whole && std::ceil(range.low) > range.high)
    return ColumnError(range.column, "its range holds no whole number");
  return absl::OkStatus();
}

absl::Status CheckRanges(const std::vector<SearchRange>& ranges, const Encoder& encoder) {
  for (const SearchRange& range : ranges) GPSERVE_RETURN_IF_ERROR(Check(range, encoder));
  for (size_t j = 0; j < encoder.width(); ++j) {
    const std::string& name = encoder.name_of_feature(j);
    if (std::ranges::count(ranges, name, &SearchRange::column) == 0)
      return ColumnError(name, "it is a predictor, so it needs a range, or one value");
  }
  return absl::OkStatus();
}

// The number that lies so far along a range, from 0 to 1.
double NumberAlong(const SearchRange& range, double along) {
  // Each whole number gets the stretch that rounds to it, the first and the last too.
  const double low = range.whole ? std::ceil(range.low) : range.low;
  const double high = range.whole ? std::floor(range.high) : range.high;
  const double margin = range.whole ? 0.5 : 0;
  const double value =
      range.log ? std::exp(std::lerp(std::log(low - margin), std::log(high + margin), along))
                : std::lerp(low - margin, high + margin, along);
  if (along == 0 || along == 1) return along == 0 ? low : high;
  return std::clamp(range.whole ? std::round(value) + 0.0 : value, low, high);
}

// The settings that points of the unit cube stand for.
std::vector<Column> SettingsAt(const Matrix& points, const std::vector<SearchRange>& ranges) {
  std::vector<Column> columns;
  for (const SearchRange& range : ranges) {
    Column column{range.column};
    const auto kinds = static_cast<double>(range.categories.size());
    for (const double along : points.col(std::ssize(columns))) {
      kinds > 0 ? column.text.push_back(
                      range.categories[static_cast<size_t>(std::min(along * kinds, kinds - 1))])
                : column.numbers.push_back(NumberAlong(range, along));
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

// The leaders, and then random moves from each. A move changes some of the coordinates.
Matrix MovesFrom(const Matrix& leaders, const std::vector<SearchRange>& ranges, double stride,
                 Random& random) {
  Matrix points = leaders.replicate(1 + kMovesOfALeader, 1);
  for (Index i = leaders.rows(); i < points.rows(); ++i) {
    const double share = std::max(random.Uniform(), 1 / static_cast<double>(points.cols()));
    const double reach = stride * std::exp(random.Normal() / 2);
    for (Index j = 0; const SearchRange& range : ranges) {
      double& along = points(i, j++);
      if (random.Uniform() > share) continue;
      along = range.categories.empty() ? std::clamp(along + (reach * random.Normal()), 0.0, 1.0)
                                       : random.Uniform();
    }
  }
  return points;
}

}  // namespace

absl::StatusOr<std::vector<Pick>> SearchRanges(Acquisition& acquisition, std::span<const Aim> aims,
                                               const SuggestQuery& query,
                                               std::vector<Column>& settings) {
  for (const Aim& aim : aims)
    GPSERVE_RETURN_IF_ERROR(CheckRanges(query.ranges, aim.inputs->encoder()));
  const auto dimensions = std::ssize(query.ranges);
  Random random(query.seed, /*stream=*/static_cast<uint64_t>(aims.front().runs.rows()));
  std::vector<Pick> picks;
  Matrix chosen(query.count, dimensions);
  // A draw is of one set of points, so it cannot be climbed.
  const int rounds = query.rule == Rule::kThompson ? 1 : kRounds;
  for (auto setting : chosen.rowwise()) {
    Matrix points = Matrix::NullaryExpr(kFirstPoints, dimensions, [&] { return random.Uniform(); });
    for (int round = 1;; ++round) {
      GPSERVE_ASSIGN_OR_RETURN(const Table table, Table::Create(SettingsAt(points, query.ranges)));
      // Picks keep away from each other, so the leaders climb different hills.
      GPSERVE_ASSIGN_OR_RETURN(const Acquisition::Choice choice,
                               acquisition.Choose(table, kLeaders));
      std::vector<Index> leaders;
      for (const Pick& pick : choice.picks) leaders.push_back(static_cast<Index>(pick.row));
      if (round == rounds) {
        const Pick& best = choice.picks.front();
        setting = points.row(leaders.front());
        picks.push_back({picks.size(), best.score, best.run});
        GPSERVE_RETURN_IF_ERROR(acquisition.Await(table.WithRows({best.row})));
        break;
      }
      // The best improvement often lies in a narrow rim round the best mean, so one leader climbs
      // that.
      leaders.push_back(static_cast<Index>(choice.best_mean));
      points = MovesFrom(points(leaders, Eigen::seqN(0, dimensions)), query.ranges,
                         0.2 * std::pow(0.65, round - 1), random);
    }
  }
  settings = SettingsAt(chosen, query.ranges);
  return picks;
}

}  // namespace gpserve
