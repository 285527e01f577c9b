#include "core/models/structural/counts.h"

#include <algorithm>
#include <cmath>

#include "core/likelihood/counts.h"
#include "core/math/special.h"
#include "core/models/structural/mean_function_fit.h"

namespace gpserve {
namespace {

// A density whose moments are known better than its curve gives them.
class WithMoments final : public Continuous {
 public:
  WithMoments(std::shared_ptr<const Continuous> density, MeanAndVariance moments)
      : density_(std::move(density)), moments_(moments) {}

  double LogDensity(double y) const override { return density_->LogDensity(y); }
  double Cdf(double y) const override { return density_->Cdf(y); }
  double Quantile(double level) const override { return density_->Quantile(level); }
  MeanAndVariance Moments() const override { return moments_; }
  double LowerDensityShare(double y) const override { return density_->LowerDensityShare(y); }
  const Curve* curve() const override { return density_->curve(); }
  Tilted Times(const Tilt& tilt) const override { return density_->Times(tilt); }

 private:
  std::shared_ptr<const Continuous> density_;
  MeanAndVariance moments_;
};

// A count too large for a CountSpread is a multiple of that at a smaller exposure.
struct ScaledCount {
  ScaledCount(MeanAndVariance log_rate, double exposure) {
    const double log_exposure = std::log(exposure);
    const double excess = std::max(
        std::min(log_rate.mean + log_exposure - CountSpread::kMostLogMean, log_exposure), 0.0);
    log_mean = {log_rate.mean + log_exposure - excess, log_rate.variance};
    factor = std::exp(excess);
  }

  Curve CurveOf(const CountSpread& spread, const TargetShape& shape) const {
    Curve curve = spread.CurveOf(log_mean, shape);
    if (factor > 1) curve = curve.Moved(0, factor, shape.support());
    return curve;
  }
  MeanAndVariance Moments(const CountSpread& spread) const {
    const auto [mean, variance] = spread.Moments(log_mean);
    return {factor * mean, Square(factor) * variance};
  }

  MeanAndVariance log_mean;
  double factor;
};

}  // namespace

Densities Counts::Predict(const InputBlock& block, const TargetShape& shape) const {
  const Marginals f = model_.At(block.x, block.row_contexts);
  Densities densities;
  for (size_t row = 0; row < block.rows(); ++row) {
    std::vector<Curve> curves;
    std::vector<MeanAndVariance> moments;
    for (Index i = block.start(row); i < block.start(row + 1); ++i) {
      const ScaledCount count({log_rate_ + f.mean(i, 0), f.variance[i]},
                              block.row_context(row).exposure);
      curves.push_back(count.CurveOf(spread_, shape));
      moments.push_back(count.Moments(spread_));
    }
    Curve curve = curves.size() == 1 ? std::move(curves.front()) : Curve::Average(curves);
    const bool cut =
        shape.bounds.low > 0 || shape.Restore(curve.knots().back()) > shape.bounds.high;
    densities.push_back(shape.Rounded(std::move(curve)));
    const auto [mean, variance] = MixtureOf(moments);
    if (!cut)
      densities.back() = std::make_shared<WithMoments>(
          densities.back(),
          MeanAndVariance{shape.Standardise(mean), variance / Square(shape.scale)});
  }
  return densities;
}

Densities Counts::Draw(Features row, const RowContext& row_context, Index count,
                       const TargetShape& shape) const {
  const Marginals f = model_.At(row, {&row_context, 1});
  Densities densities;
  for (Index s = 0; s < count; ++s) {
    const double log_rate =
        log_rate_ + f.mean(0, 0) + (std::sqrt(f.variance[0]) * NormalScore(s, count));
    densities.push_back(
        shape.Rounded(ScaledCount({log_rate, 0}, row_context.exposure).CurveOf(spread_, shape)));
  }
  return densities;
}

std::vector<Loading> Counts::LoadingsAt(Features row, const RowContext& row_context, double group,
                                        const TargetShape& shape) const {
  const auto [mean, variance] = Draw(row, row_context, 1, shape).front()->Moments();
  // That of the logarithm of a log-normal count with these moments.
  const double noise = std::log1p(variance * std::pow(shape.scale / shape.Restore(mean), 2));
  return model_.LoadingsAt(row, row_context, group, noise);
}

FittedEstimator FitCounts(const TrainingSet& set, Engine engine, FitContext context) {
  CountLikelihood likelihood(set);
  auto [model, held_out, report] =
      FitMeanFunction({.set = set,
                       .likelihood = likelihood,
                       .adapt = [&](const Marginals& each) { likelihood.Adapt(each); },
                       .engine = engine,
                       .of_counts = true},
                      context);
  const CountSpread& spread = likelihood.spread();
  report.hyperparameters.insert({{"dispersion.linear", spread.linear},
                                 {"dispersion.quadratic", spread.quadratic},
                                 {"extra_zeros", spread.zeros}});

  return {std::make_shared<Counts>(std::move(model), likelihood.log_rate(), spread),
          std::move(report)};
}

}  // namespace gpserve
