#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>

#include "core/math/special.h"
#include "core/time/series.h"

namespace gpserve {
namespace {

constexpr Index kSmoothedCells = 100'000;  // times, multiplied by functions
constexpr Index kStoredCells = 100'000;
constexpr double kSamplingCost = 2.6e8;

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
class Backtest {
 public:
  void Add(const Timeline& timeline, const Dynamics& dynamics, double noise) {
    constexpr Index kOrigins = 40;
    constexpr Index kHorizons = 12;
    // The forecasts of one series overlap, so together they say no more than a few would.
    independent_ += 8;
    const Index n = timeline.size();
    Eigen::RowVectorXd value(timeline.values.cols());
    Kalman(timeline, dynamics).Filter(dynamics, noise, [&](Index origin, const Belief& belief) {
      if (3 * origin < n || origin % (1 + (n / kOrigins)) != 0) return;
      for (Index i = origin + 2; i < std::min(n, origin + (n / 4));
           i += 1 + (n / (4 * kHorizons))) {
        if (timeline.jumps.segment(origin + 1, i - origin).any()) break;
        const Vector loadings = dynamics.Loadings(timeline.times[i]);
        const double first = belief.Forecast(dynamics, dynamics.PassageOf(1), loadings, value);
        const double all = belief.Forecast(
            dynamics, dynamics.PassageOf(timeline.times[i] - timeline.times[origin]), loadings,
            value);
        errors_.push_back({(timeline.values.row(i) - value).cwiseAbs2().mean(),
                           first + (noise / timeline.precisions[i]), std::max(all - first, 0.0)});
      }
    });
  }

  // As Series::widening.
  double Widening() const {
    constexpr double kPriorSpread = 0.6;
    const auto loss = [&](double log_widening) {
      double sum = Square(log_widening / kPriorSpread);
      for (const auto& [square, first, gained] : errors_) {
        const double variance = first + (std::exp(log_widening) * gained);
        sum += (std::log(variance) + (square / variance)) * independent_ /
               static_cast<double>(errors_.size());
      }
      return sum;
    };
    return std::exp(boost::math::tools::brent_find_minima(loss, -1.0, 4.0, /*bits=*/8).first);
  }

 private:
  struct Error {
    double square;
    double first;   // the variance after one step
    double gained;  // and what later steps add
  };
  std::vector<Error> errors_;
  double independent_ = 0;
};

void KeepStates(const Timeline& timeline, const Kalman::Smoothed& smoothed, double noise,
                Index cells, Series& series) {
  const Index stride = 1 + (smoothed.states.size() / cells);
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
void HoldOut(const Readings& readings, const std::vector<Index>& rows, const Timeline& timeline,
             const Kalman::Smoothed& smoothed, double noise, FittedSeries& fitted) {
  for (size_t k = 0; const Index at : timeline.of_row) {
    const Index i = rows[k++];
    auto mean = fitted.held_out.row(i);
    if (at < 0) {
      fitted.held_out_variance[i] = fitted.series.back().At(NAN, mean);
      continue;
    }
    const double own = std::min(readings.weights[i], 1.0) * readings.precisions[i] / noise;
    const double all = timeline.precisions[at] / noise;
    const double variance = 1 / ((1 / smoothed.held_out_variance[at]) + std::max(all - own, 0.0));
    const auto others = smoothed.held_out.row(at);
    mean = others + (variance * ((all * (timeline.values.row(at) - others)) -
                                 (own * (readings.values.row(i) - others))));
    fitted.held_out_variance[i] = variance;
  }
}

// Marks the few times at which the level changed at once, by far more than it ever wanders, and
// then stayed. Returns whether there are any.
bool MarkJumps(const Dynamics& dynamics, double noise, Timeline& timeline) {
  constexpr double kFar = 5;  // in standard deviations
  constexpr Index kLasting = 4;
  constexpr size_t kMostJumps = 4;
  constexpr Index kFewestTimes = 50;
  const Index n = timeline.size();
  if (n < kFewestTimes) return false;
  // The errors of forecasts from just before each time, and the first one's standard deviation.
  Matrix errors = Matrix::Zero(n, kLasting);
  Vector sds = Vector::Constant(n, INFINITY);
  Eigen::RowVectorXd value(timeline.values.cols());
  Kalman(timeline, dynamics).Filter(dynamics, noise, [&](Index origin, const Belief& belief) {
    for (Index k = 0; k < kLasting && origin + kLasting < n; ++k) {
      const Index i = origin + 1 + k;
      const double variance =
          belief.Forecast(dynamics, dynamics.PassageOf(timeline.times[i] - timeline.times[origin]),
                          dynamics.Loadings(timeline.times[i]), value);
      errors(origin + 1, k) = timeline.values(i, 0) - value[0];
      if (k == 0) sds[i] = std::sqrt(variance + (noise / timeline.precisions[i]));
      if (std::abs(errors(origin + 1, 0)) < kFar * sds[origin + 1]) return;
    }
  });
  std::vector<Index> jumps;
  for (Index i = 1; i < n; ++i) {
    const bool lasts = errors(i, 0) != 0 && (errors.row(i) / errors(i, 0)).minCoeff() > 0.5;
    if (lasts && (jumps.empty() || jumps.back() + kLasting <= i)) jumps.push_back(i);
  }
  if (jumps.empty() || jumps.size() > kMostJumps) return false;
  timeline.jumps(jumps) = errors.col(0)(jumps).cwiseAbs2();
  return true;
}

// The times from which the variances are learned: some of each of the first few series.
std::vector<Timeline> ForLearning(const std::vector<Timeline>& timelines, Index most) {
  const Index room = (timelines.size() > 1 ? 2 : 1) * most;
  const Index each = std::max(room / std::ssize(timelines), most / 3);
  std::vector<Timeline> thin;
  for (Index times = 0; thin.size() < timelines.size() && times < room; times += thin.back().size())
    thin.push_back(timelines[thin.size()].Thinned(each));
  return thin;
}

}  // namespace

FittedSeries FitSeries(const Readings& readings, const std::vector<std::vector<Index>>& parts,
                       const SeriesPrior& prior, bool averaged, Job& job) {
  const Index most = std::max<Index>(kSmoothedCells / readings.values.cols(), 100);
  const Timeline whole(readings, most);
  std::vector<Timeline> timelines;
  timelines.reserve(parts.size());
  for (const std::vector<Index>& rows : parts)
    timelines.emplace_back(readings.WithRows(rows), most, &whole);
  std::vector<Timeline> thin = ForLearning(timelines, prior.learning_times);
  const VariancePosterior posterior(thin, prior);
  auto [mode, height] = posterior.FindMode(/*sweeps=*/3, job);
  const double gain = height - posterior.LogEvidenceOfConstants();
  // Rare jumps, such as a closure and a reopening, must not set how far every step wanders.
  if (parts.size() == 1 &&
      MarkJumps(posterior.DynamicsAt(mode), posterior.NoiseAt(mode), timelines.front())) {
    thin.front().jumps = ForLearning(timelines, prior.learning_times).front().jumps;
    mode = posterior.FindMode(/*sweeps=*/3, job).point;
  }
  FittedSeries fitted{{},
                      Matrix::Zero(readings.values.rows(), readings.values.cols()),
                      Vector::Zero(readings.values.rows())};
  fitted.gain = gain;

  // A short series leaves its variances in doubt, and is cheap to filter many times.
  const auto steps = static_cast<Index>(std::min(kSamplingCost / posterior.cost(), 1500.0));
  const bool sampled = averaged && parts.size() == 1 && whole.size() <= prior.learning_times;
  const std::vector<Vector> points =
      sampled ? posterior.Sample(mode, steps, 1 + (steps / 30), job) : std::vector{mode};
  const double share = 1 / static_cast<double>(points.size());
  Dynamics dynamics = posterior.DynamicsAt(mode);
  dynamics.start.setZero();
  dynamics.drift.setZero();
  double noise = 0;
  for (const Vector& point : points) {
    dynamics.start += share * posterior.DynamicsAt(point).start;
    dynamics.drift += share * posterior.DynamicsAt(point).drift;
    noise += share * posterior.NoiseAt(point);
    fitted.log_evidence -= share * point.squaredNorm() / 2;
  }
  Backtest backtest;
  for (size_t k = 0; k < std::min<size_t>(timelines.size(), 20); ++k)
    backtest.Add(timelines[k], dynamics, noise);
  const double widening = backtest.Widening();

  for (size_t k = 0; const Timeline& timeline : timelines) {
    const Kalman kalman(timeline, dynamics);
    std::vector<Belief> lasts;
    for (const Vector& point : points) {
      job.Checkpoint();
      fitted.log_evidence +=
          share * kalman.Filter(posterior.DynamicsAt(point), posterior.NoiseAt(point),
                                [&](Index i, const Belief& belief) {
                                  if (i + 1 == timeline.size()) lasts.push_back(belief);
                                });
    }
    const Kalman::Smoothed smoothed = kalman.Smooth(dynamics, noise);
    fitted.series.push_back({whole.origin, whole.step, dynamics, Merged(lasts), widening});
    KeepStates(timeline, smoothed, noise,
               std::max(kStoredCells / std::ssize(parts), kStoredCells / 100),
               fitted.series.back());
    HoldOut(readings, parts[k++], timeline, smoothed, noise, fitted);
  }
  return fitted;
}

double EvidenceOfSeries(const Timeline& timeline, const std::vector<double>& periods, Job& job) {
  const SeriesPrior prior{periods};
  const Timeline thin = timeline.Thinned(prior.learning_times);
  const VariancePosterior posterior({&thin, 1}, prior);
  return posterior.FindMode(/*sweeps=*/2, job).height - posterior.LogEvidenceOfConstants();
}

}  // namespace gpserve
