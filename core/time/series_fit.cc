#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>

#include "core/math/special.h"
#include "core/time/series.h"
#include "core/time/series_prior.h"

namespace gpserve {
namespace {

constexpr Index kMostHarmonics = 10;
constexpr Index kLearningTimes = 1500;
constexpr Index kSmoothedCells = 100'000;  // times, multiplied by functions
constexpr Index kStoredCells = 100'000;
constexpr double kSamplingCost = 2e8;

// A mixture of beliefs, as one Gaussian.
Belief Merged(const std::vector<Belief>& beliefs) {
  const auto count = static_cast<double>(beliefs.size());
  Belief merged{0 * beliefs.front().mean, 0 * beliefs.front().covariance};
  for (const Belief& belief : beliefs) merged.mean += belief.mean / count;
  for (const Belief& belief : beliefs) {
    const Matrix gap = belief.mean - merged.mean;
    merged.covariance +=
        (belief.covariance + (gap.lazyProduct(gap.transpose()) / static_cast<double>(gap.cols()))) /
        count;
  }
  return merged;
}

// Forecasts from many earlier origins show whether errors grow with the horizon as the model says.
double WideningOf(const Timeline& timeline, const Kalman& kalman, const Dynamics& dynamics,
                  double noise) {
  constexpr Index kOrigins = 40;
  constexpr Index kHorizons = 12;
  // The forecasts overlap, so together they say no more than a few would.
  constexpr double kIndependentErrors = 8;
  constexpr double kPriorSpread = 0.6;
  const Index n = timeline.size();
  struct Error {
    double square;
    double first;   // the variance after one step
    double gained;  // and what later steps add
  };
  std::vector<Error> errors;
  Eigen::RowVectorXd value(timeline.values.cols());
  kalman.Filter(dynamics, noise, [&](Index origin, const Belief& belief) {
    if (3 * origin < n || origin % (1 + (n / kOrigins)) != 0) return;
    for (Index i = origin + 2; i < std::min(n, origin + (n / 4)); i += 1 + (n / (4 * kHorizons))) {
      const Vector loadings = dynamics.Loadings(timeline.times[i]);
      const double first = belief.Forecast(dynamics, dynamics.PassageOf(1), loadings, value);
      const double all =
          belief.Forecast(dynamics, dynamics.PassageOf(timeline.times[i] - timeline.times[origin]),
                          loadings, value);
      errors.push_back({(timeline.values.row(i) - value).cwiseAbs2().mean(),
                        first + (noise / timeline.precisions[i]), std::max(all - first, 0.0)});
    }
  });
  const auto loss = [&](double log_widening) {
    double sum = Square(log_widening / kPriorSpread);
    for (const auto& [square, first, gained] : errors) {
      const double variance = first + (std::exp(log_widening) * gained);
      sum += (std::log(variance) + (square / variance)) * kIndependentErrors /
             static_cast<double>(errors.size());
    }
    return sum;
  };
  return std::exp(boost::math::tools::brent_find_minima(loss, -1.0, 4.0, /*bits=*/8).first);
}

void KeepStates(const Timeline& timeline, const Kalman::Smoothed& smoothed, double noise,
                Series& series) {
  const Index stride = 1 + (smoothed.states.size() / kStoredCells);
  std::vector<Index> kept = {0};
  for (Index i = ((timeline.size() - 2) % stride) + 1; i > 0 && i < timeline.size(); i += stride)
    kept.push_back(i);
  for (const Index i : kept) series.knots.push_back(timeline.times[i]);
  series.states = smoothed.states(kept, Eigen::seqN(0, smoothed.states.cols()));
  series.variances = (smoothed.held_out_variance.cwiseInverse() + (timeline.precisions / noise))
                         .cwiseInverse()(kept);
  series.usual = smoothed.held_out.colwise().mean();
  series.usual_variance = ColumnVariances(smoothed.held_out).mean() + series.variances.mean();
}

// What the other times say of a row is joined by the other rows of its own time.
void HoldOut(const Readings& readings, const Timeline& timeline, const Kalman::Smoothed& smoothed,
             double noise, FittedSeries& fitted) {
  fitted.held_out.resizeLike(readings.values);
  fitted.held_out_variance.resizeLike(readings.times);
  for (Index i = 0; const Index at : timeline.of_row) {
    auto mean = fitted.held_out.row(i);
    if (at < 0) {
      fitted.held_out_variance[i++] = fitted.series.At(NAN, mean);
      continue;
    }
    const double own = std::min(readings.weights[i], 1.0) * readings.precisions[i] / noise;
    const double all = timeline.precisions[at] / noise;
    const double variance = 1 / ((1 / smoothed.held_out_variance[at]) + std::max(all - own, 0.0));
    const auto others = smoothed.held_out.row(at);
    mean = others + (variance * ((all * (timeline.values.row(at) - others)) -
                                 (own * (readings.values.row(i) - others))));
    fitted.held_out_variance[i++] = variance;
  }
}

}  // namespace

FittedSeries FitSeries(const Readings& readings, const std::vector<double>& periods, bool averaged,
                       Job& job) {
  const Timeline timeline(readings, std::max<Index>(kSmoothedCells / readings.values.cols(), 100));
  const Timeline thin = timeline.Thinned(kLearningTimes);
  const VariancePosterior posterior(thin, periods, kMostHarmonics);
  Vector mode = posterior.Start();
  FittedSeries fitted{.series = {timeline.origin, timeline.step, posterior.DynamicsAt(mode)},
                      .held_out = {},
                      .held_out_variance = {}};
  posterior.Climb(mode, /*sweeps=*/3, job);

  // A short series leaves its variances in doubt, and is cheap to filter many times.
  const auto steps = static_cast<Index>(std::min(kSamplingCost / posterior.cost(), 1500.0));
  const std::vector<Vector> points = averaged && thin.size() == timeline.size()
                                         ? posterior.Sample(mode, steps, 1 + (steps / 30), job)
                                         : std::vector{mode};
  Series& series = fitted.series;
  Dynamics& dynamics = series.dynamics;
  const Kalman kalman(timeline, dynamics);
  dynamics.start.setZero();
  dynamics.drift.setZero();
  double noise = 0;
  std::vector<Belief> lasts;
  const double share = 1 / static_cast<double>(points.size());
  for (const Vector& point : points) {
    job.Checkpoint();
    const Dynamics own = posterior.DynamicsAt(point);
    const double evidence =
        kalman.Filter(own, posterior.NoiseAt(point), [&](Index i, const Belief& belief) {
          if (i + 1 == timeline.size()) lasts.push_back(belief);
        });
    fitted.log_evidence += share * (evidence - (point.squaredNorm() / 2));
    dynamics.start += share * own.start;
    dynamics.drift += share * own.drift;
    noise += share * posterior.NoiseAt(point);
  }
  series.last = Merged(lasts);
  series.widening = WideningOf(timeline, kalman, dynamics, noise);
  const Kalman::Smoothed smoothed = kalman.Smooth(dynamics, noise);
  KeepStates(timeline, smoothed, noise, series);
  HoldOut(readings, timeline, smoothed, noise, fitted);
  return fitted;
}

double EvidenceOfSeries(const Timeline& timeline, const std::vector<double>& periods, Job& job) {
  const Timeline thin = timeline.Thinned(kLearningTimes);
  const VariancePosterior posterior(thin, periods, /*most_harmonics=*/4);
  Vector point = posterior.Start();
  const double height = posterior.Climb(point, /*sweeps=*/2, job);

  // The constant is a level that never moves, under the noise that suits it.
  Dynamics constant = posterior.DynamicsAt(point);
  constant.drift.setZero();
  constant.start.tail(constant.states() - 1).setZero();
  const Eigen::RowVectorXd mean =
      thin.precisions.transpose().lazyProduct(thin.values) / thin.precisions.sum();
  const double squares =
      thin.scatter.sum() +
      thin.precisions.dot((thin.values.rowwise() - mean).rowwise().squaredNorm());
  const double noise = squares / (thin.weights.sum() * static_cast<double>(mean.size()));
  return noise > 0 ? height - Kalman(thin, constant).Filter(constant, noise) : 0;
}

}  // namespace gpserve
