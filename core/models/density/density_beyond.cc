// A numeric target's distribution beyond the data: in a feature, or in time.

#include <algorithm>
#include <cmath>

#include "core/math/special.h"
#include "core/models/density/conditional_distribution.h"

namespace gpserve {

namespace {

constexpr double kFarthestScore = 3.5;

const Continuous& Unrounded(const Distribution& distribution) {
  const Curve* curve = distribution.rest().curve();
  return curve != nullptr ? *curve : distribution.rest();
}

double ValueAtScore(const Continuous& density, double normal_score) {
  return density.Quantile(NormalCdf(std::clamp(normal_score, -kFarthestScore, kFarthestScore)));
}

// The median, and half the width of the central 68%.
Eigen::ArrayXd CentreAndSpread(const Distribution& distribution) {
  const Continuous& density = Unrounded(distribution);
  return Eigen::Array2d(ValueAtScore(density, 0),
                        ((ValueAtScore(density, 1) - ValueAtScore(density, -1)) / 2) + 1e-300);
}

// The map that changes nothing. An amount that is plainly positive has a wall at 0.
TargetMap IdentityAt(const Distribution& distribution, const RowContext& row) {
  const double median = CentreAndSpread(distribution)[0];
  const double zero = distribution.shape().Standardise(0);
  // Only a model with an exposure has any other than 1.
  Interval walls = Recalibration::Location::Of(
                       distribution, row.exposure == 1 ? std::nullopt : std::optional(row.exposure))
                       .fences;
  if (ValueAtScore(Unrounded(distribution), -2.5) > zero) walls.low = std::max(walls.low, zero);
  return {
      median,
      median,
      1,
      {walls.low < median ? walls.low : -INFINITY, walls.high > median ? walls.high : INFINITY}};
}

double RoomFor(double distance, const TargetMap& map) {
  return distance < 0 ? map.to - map.walls.low : map.walls.high - map.to;
}

// It slows down before a wall, and never reaches it.
void Move(double distance, TargetMap& map) {
  constexpr double kMostRooms = 4;
  const double room = RoomFor(distance, map);
  map.to += std::isinf(room)
                ? distance
                : std::copysign(room * std::tanh(std::min(std::abs(distance) / room, kMostRooms)),
                                distance);
}

}  // namespace

std::optional<TargetMap> ConditionalDistribution::MapBeyond(const InputBlock& block, size_t row,
                                                            const Distribution& at_edge) const {
  const RowContext& context = block.row_context(row);
  const Eigen::ArrayXd own = CentreAndSpread(at_edge);
  const auto statistics = [&](const InputBlock& inner) {
    Eigen::ArrayXd found;
    ForEachAtEdge(inner,
                  [&](size_t /*row*/, const Distribution& each) { found = CentreAndSpread(each); });
    return found;
  };
  const auto change =
      extrapolation.empty() ? std::nullopt : extrapolation.Beyond(block, row, own, statistics);
  if (!change && !forecast.Changes(context)) return std::nullopt;

  TargetMap map = IdentityAt(at_edge, context);
  if (forecast.Changes(context) && forecast.errors) {
    Eigen::RowVectorXd mean(1);
    const double sd =
        std::sqrt((forecast.noise + forecast.errors->At(context, mean)) / forecast.total);
    const double score = std::clamp(mean[0], 1 - kFarthestScore, kFarthestScore - 1);
    const Continuous& density = Unrounded(at_edge);
    Move(ValueAtScore(density, score) - map.from, map);
    // The spread goes with the level, as it does where a skewed target is higher.
    map.spread = std::min(sd, 1e6) *
                 std::clamp((ValueAtScore(density, score + 1) - ValueAtScore(density, score - 1)) /
                                (2 * own[1]),
                            0.5, 1.5);
  }
  if (forecast.Changes(context) && forecast.IsBeyond(context.time)) map.spread *= forecast.widening;
  if (change) {
    // What heads for a wall can be no more in doubt than the way there.
    const Eigen::ArrayXd doubt =
        change->sd.min(change->mean[0] == 0 ? INFINITY : RoomFor(change->mean[0], map) / 2);
    Move(change->mean[0], map);
    // A spread that shrinks is not trusted to go on, and one that grows may well grow faster.
    const double growth = change->mean[1] < 0 ? 0 : change->mean[1] + doubt[1];
    map.spread = std::hypot(map.spread + (growth / own[1]), doubt[0] / own[1]);
  }
  return map;
}

Matrix ConditionalDistribution::ScoresIfWidened(const InputBlock& block, const Vector& targets,
                                                std::span<const double> widenings) const {
  constexpr double kLeastScore = -1e3;
  Matrix scores(targets.size(), widenings.size());
  ForEachRow(block, [&](size_t row, const Distribution& each) {
    const auto i = static_cast<Index>(row);
    const auto score = [&](const Continuous& rest) {
      return std::max(Distribution(each.shape(), rest, each.log_shares())
                          .LogScore(targets[i], block.row_context(row).censored),
                      kLeastScore);
    };
    TargetMap map = widenings.size() > 1 ? IdentityAt(each, block.row_context(row)) : TargetMap();
    for (Index k = 0; const double widening : widenings) {
      map.spread = widening;
      scores(i, k++) =
          widening == 1 ? score(each.rest()) : score(*map.Apply(each.rest(), each.shape()));
    }
  });
  return scores;
}

void ConditionalDistribution::FollowErrors(const TrainingSet& set, Job& job) {
  if (shares) {
    TrainingSet labelled = set.FirstRows(ForecastCorrection::kMostRows);
    for (double& y : labelled.targets)
      y = static_cast<double>(shape.MassAt(y) < 0 ? std::ssize(shape.masses) : shape.MassAt(y));
    shares->FollowErrors(labelled, job);
  }
  std::vector<Index> smooth = Iota(std::min(set.rows(), ForecastCorrection::kMostRows));
  std::erase_if(smooth, [&](Index i) { return shape.MassAt(set.targets[i]) >= 0; });
  if (smooth.empty()) return;
  const TrainingSet rows = set.WithRows(smooth);
  const InputBlock block = InputBlock::Of(rows);
  Vector scores(rows.rows());
  ForBlocks(job, rows.rows(), /*block=*/256, [&](Index first, Index count) {
    for (const auto& density : estimator->Predict(
             block.Rows(static_cast<size_t>(first), static_cast<size_t>(count)), shape)) {
      const double level = density->Cdf(shape.Standardise(rows.targets[first]));
      scores[first++] =
          NormalQuantile(std::clamp(level, NormalCdf(-kFarthestScore), NormalCdf(kFarthestScore)));
    }
  });
  FittedSeries series = FitSeries(
      {rows.OfContexts(&RowContext::time), scores, Vector::Ones(rows.rows()), rows.weights},
      {Iota(rows.rows())}, {}, /*averaged=*/true, job);
  if (series.gain < ForecastCorrection::kLeastEvidence) return;
  forecast.errors = std::move(series.series.front());
  forecast.total = rows.Mean(scores.cwiseAbs2()) + 1e-12;
  forecast.noise =
      std::max(rows.Mean((scores - series.held_out.col(0)).cwiseAbs2() - series.held_out_variance),
               forecast.total / 100);
}

}  // namespace gpserve
