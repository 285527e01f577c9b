#include "core/models/logistic_gp/base_density.h"

#include <algorithm>
#include <cmath>

#include "core/distribution/grid.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr int kRounds = 20;
constexpr size_t kMostPoints = 400;
// A warp puts a steep edge at the smallest value seen, so it needs many rows and a clear gain.
constexpr double kFewestRowsToWarp = 200;
constexpr double kGainToWarp = 0.05;
// A warp also gains a little by favouring one of two modes, and blurs the other. The usual fit then
// splits the modes between experts, but a sampled one cannot.
constexpr double kGainToWarpUnderMcmc = 0.25;

// A few hundred weighted values that stand for the sample.
std::vector<WeightedValue> Summarise(const Sample& sample) {
  if (sample.values().size() <= kMostPoints) return sample.values();
  std::vector<WeightedValue> points(kMostPoints);
  for (size_t i = 0; i < kMostPoints; ++i) {
    points[i] = {sample.Quantile((static_cast<double>(i) + 0.5) / kMostPoints), 1};
  }
  return points;
}

struct Candidate {
  BaseDensity base;
  double log_score = 0;
};

// Expectation-maximisation. A normal is the Student-t whose weights are all equal.
Candidate FitLocationAndScale(const std::vector<WeightedValue>& values, double width,
                              const OutputWarp& warp, const FitOptions& options,
                              const TargetShape& shape) {
  const auto count = std::ssize(values);
  Eigen::ArrayXd u(count);
  Eigen::ArrayXd weights(count);
  Eigen::ArrayXd log_slopes(count);
  for (Index i = 0; const auto& [value, weight] : values) {
    u[i] = warp(value);
    log_slopes[i] = warp.LogSlope(value);
    weights[i++] = weight;
  }
  const Eigen::ArrayXd rounding = (width * log_slopes.exp()).square() / 12;
  double mean = options.base_location ? shape.Standardise(*options.base_location) : 0;
  double variance = options.base_scale > 0 ? Square(options.base_scale / shape.scale) : 1;
  for (int round = 0; round < kRounds; ++round) {
    const Eigen::ArrayXd squares = (u - mean).square() + rounding;
    Eigen::ArrayXd trust = weights;
    if (options.base == Base::kStudent) trust /= kStudentDegrees + (squares / variance);
    if (!options.base_location) mean = (trust * u).sum() / trust.sum();
    if (options.base_scale == 0) variance = std::max((trust * squares).sum() / trust.sum(), 1e-12);
  }
  const Eigen::ArrayXd scores =
      log_slopes - (std::log(variance) / 2) -
      ((kStudentDegrees + 1) / 2 * ((u - mean).square() / (variance * kStudentDegrees)).log1p());
  return {{.warp = warp, .fixed = {mean, std::sqrt(variance)}},
          (weights * scores).sum() / weights.sum()};
}

}  // namespace

SelectedRows::SelectedRows(const SelectedFeatures& selection, Features all)
    : x(selection.Select(all)) {
  if (selection.blend.empty()) return;
  x.conservativeResize(Eigen::NoChange, x.cols() + 1);
  x.rightCols(1) = selection.blend.At(all).cast<float>();
  in_range = selection.blend.InRange(all);
}

BaseDensity BaseDensity::Load(RecordReader saved, Index dimensions) {
  BaseDensity base{.warp = OutputWarp::Load(saved.Child("warp")),
                   .fixed = {saved.Number("mean"), saved.Positive("scale")}};
  if (saved.Has("centre")) {
    base.mean = Predictor::Load(saved.Child("centre"), dimensions);
    base.pool = Pool::Of(saved);
    if (base.pool) base.tree_warp = OutputWarp::Load(saved.Child("tree_warp"));
    base.log_noise = Predictor::Load(saved.Child("log_noise"), base.Widened(dimensions));
    base.noise_level = saved.Positive("noise_level");
    if (saved.Has("seen")) {
      const std::vector<double>& ends = saved.Array("seen", 2);
      RecordReader::Require(ends[0] <= ends[1], "seen");
      base.seen = {ends[0], ends[1]};
    }
    RecordReader::Require(base.mean->outputs() == 1 && base.log_noise->outputs() == 1, "weights");
  }
  return base;
}

Record BaseDensity::Save() const {
  Record record = RecordOf("warp", warp, "mean", fixed.mean, "scale", fixed.scale, "centre", mean,
                           "log_noise", log_noise, "noise_level", mean ? &noise_level : nullptr,
                           "pool", pool, "tree_warp", pool ? &tree_warp : nullptr);
  if (seen) Put(record, "seen", std::array{seen->low, seen->high});
  return record;
}

Matrix BaseDensity::Rewarped(const Matrix& tree_scores) const {
  return tree_scores.unaryExpr([&](double score) { return warp(tree_warp.Inverse(score)); });
}

double BaseDensity::LogDensity(Base family, double y, const Placement& placement) const {
  return BaseLogPdf(family, (warp(y) - placement.mean) / placement.scale) -
         std::log(placement.scale) + warp.LogSlope(y);
}

Placement BaseDensity::Combine(double centre, double variance, double log_relative_noise,
                               Support support) const {
  if (std::isfinite(support.low.at)) centre = std::max(centre, warp(support.low.at));
  if (std::isfinite(support.high.at)) centre = std::min(centre, warp(support.high.at));
  double noise = noise_level * std::exp(log_relative_noise);
  // Where the noise is steep, its GP can overshoot to more than the whole range of the targets.
  if (seen) noise = std::min(noise, Square((warp(seen->high) - warp(seen->low)) / fixed.scale));
  return {centre, fixed.scale * std::sqrt(noise + variance), fixed.scale * std::sqrt(variance)};
}

std::vector<Placement> BaseDensity::Place(const SelectedRows& rows, Support support,
                                          Variance kind) const {
  std::vector<Placement> placements(static_cast<size_t>(rows.x.rows()), fixed);
  if (!mean) return placements;
  auto [means, variance] = mean->At(rows.For(*mean), kind);
  if (pool)
    pool->Join(Rewarped(rows.x.rightCols(1).cast<double>()), rows.in_range, means, variance);
  const Matrix noises = log_noise->At(rows.For(*log_noise)).values;
  for (Index i = 0; Placement & placement : placements) {
    placement = Combine(means(i, 0), variance[i], noises(i, 0), support);
    ++i;
  }
  return placements;
}

Interval DirectRange(const NumericTarget& target) {
  const Interval data{target.sample.minimum(), target.sample.maximum()};
  const Support support = target.shape.support();
  // Out to a far bound, the knots would be too few among the data.
  const bool low_is_near =
      std::isfinite(target.shape.bounds.low) && support.low.at >= data.low - data.width();
  const bool high_is_near =
      std::isfinite(target.shape.bounds.high) && support.high.at <= data.high + data.width();
  return {low_is_near ? support.low.at : data.low - (data.width() / 2),
          high_is_near ? support.high.at : data.high + (data.width() / 2)};
}

BaseDensity FitMarginalBase(const NumericTarget& target, const FitOptions& options) {
  const TargetShape& shape = target.shape;
  if (options.base == Base::kUniform) {
    const Interval range = DirectRange(target);
    const double mean =
        options.base_location ? shape.Standardise(*options.base_location) : range.middle();
    const double reach = std::max(range.high - mean, mean - range.low);
    return {.fixed = {mean, options.base_scale > 0 ? options.base_scale / shape.scale : reach}};
  }

  const std::vector<WeightedValue> values = Summarise(target.sample);
  Candidate best = FitLocationAndScale(values, target.width, {}, options, shape);
  const bool automatic = options.form == Form::kStretched && options.base == Base::kStudent &&
                         !options.base_location && options.base_scale == 0;
  if (!automatic || target.sample.weight() < kFewestRowsToWarp) return best.base;

  const double edge = target.skews_right ? target.sample.Quantile(0.02) - target.tame.low
                                         : target.tame.high - target.sample.Quantile(0.98);
  double bar =
      best.log_score + (options.inference == Inference::kMcmc ? kGainToWarpUnderMcmc : kGainToWarp);
  for (double knee = 1; knee > std::max({edge, target.width, 1e-6}); knee /= 3) {
    const Candidate warped =
        FitLocationAndScale(values, target.width, target.Warp(knee), options, shape);
    if (warped.log_score > bar) {
      best = warped;
      bar = warped.log_score;
    }
  }
  return best.base;
}

}  // namespace gpserve
