#include "core/time/series_prior.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {

VariancePosterior::VariancePosterior(std::span<const Timeline> timelines, const SeriesPrior& prior)
    : timelines_(timelines),
      centres_(kCycles + (3 * std::ssize(prior.periods))),
      spreads_(Vector::Constant(centres_.size(), 3)) {
  LayOutStates(prior);
  CentrePriors(prior);
  for (const Timeline& timeline : timelines) filters_.emplace_back(timeline, shape_);
}

void VariancePosterior::LayOutStates(const SeriesPrior& prior) {
  for (const Timeline& timeline : timelines_) {
    times_ += timeline.size();
    shape_.length = std::max(shape_.length, timeline.length());
  }
  for (Index cycle = 0; const double own : prior.periods) {
    const double period = own / timelines_.front().step;
    // Readings a step apart show no period under two steps. Months are not all one length.
    const auto shown = static_cast<int>(
        std::clamp((period / 2) + 0.2, 1.0, static_cast<double>(prior.most_harmonics)));
    for (int order = 1; order <= shown; ++order) {
      harmonics_.push_back({cycle, 1.0 * order, period});
      shape_.frequencies.push_back(order / period);
    }
    ++cycle;
  }
  shape_.start = shape_.drift = Vector::Zero(Dynamics::kHarmonics + (2 * std::ssize(harmonics_)));
}

// Slow things are measured by the variance of the whole, and quick ones by that of a step.
void VariancePosterior::CentrePriors(const SeriesPrior& prior) {
  double precision = 0;
  double weight = 0;
  double scatter = 0;
  double whole = 0;
  double quick = 0;
  double farthest = 0;
  for (const Timeline& each : timelines_) {
    const Index gaps = each.size() - 1;
    const Eigen::RowVectorXd mean =
        each.precisions.transpose().lazyProduct(each.values) / each.precisions.sum();
    precision += each.precisions.sum();
    weight += each.weights.sum();
    scatter += each.scatter.sum();
    whole += each.precisions.dot((each.values.rowwise() - mean).rowwise().squaredNorm());
    quick += (each.values.bottomRows(gaps) - each.values.topRows(gaps))
                 .rowwise()
                 .squaredNorm()
                 .dot(each.precisions.head(gaps).cwiseMin(each.precisions.tail(gaps))) /
             2;
    farthest = std::max(farthest, mean.cwiseAbs2().maxCoeff());
  }
  const auto functions = static_cast<double>(timelines_.front().values.cols());
  const double usual_precision = precision / static_cast<double>(times_);
  noise_of_constants_ =
      std::max((scatter + whole) /
                   (functions * std::max(weight - static_cast<double>(timelines_.size()), 1.0)),
               prior.least_noise + 1e-30);
  whole = (whole / (functions * precision)) + (1e-3 / usual_precision);
  quick = (quick / (functions * precision)) + (1e-9 * whole);
  const double length = shape_.length;

  shape_.start[Dynamics::kLevel] = prior.centred ? 3 * whole : (20 * whole) + (4 * farthest);
  least_noise_ = prior.least_noise + (1e-9 * whole * usual_precision);
  centres_.head<kCycles>() << 0.2 * quick * usual_precision, 0.02 * quick,
      0.3 * whole / Square(length), 0.03 * whole / (length * length * length), 0.002 * quick,
      0.05 * quick, 0.05 * quick, 0.05 * quick;
  for (Index slot = kCycles; slot < centres_.size(); slot += 3) {
    centres_.segment<3>(slot) << 0.1 * whole, 2, 0.002;
    spreads_.segment<3>(slot) << 3, 0.5, 2;
  }
  // With one row at each time, what the rows of a time share is just noise.
  if (scatter == 0) centres_[kSwings] = spreads_[kSwings] = 0;
}

Vector VariancePosterior::VariancesAt(const Vector& point) const {
  Vector variances = centres_.array() * (spreads_.array() * point.array()).exp();
  variances[kNoise] += least_noise_;
  return variances;
}

Dynamics VariancePosterior::DynamicsAt(const Vector& point) const {
  const Vector variances = VariancesAt(point);
  Dynamics dynamics = shape_;
  dynamics.drift[Dynamics::kLevel] = variances[kWalk];
  dynamics.start[Dynamics::kSlope] = variances[kSlope];
  dynamics.drift[Dynamics::kSlope] = variances[kBend];
  dynamics.start[Dynamics::kGust] = variances[kGust];
  dynamics.start.segment<Dynamics::kSwingCount>(Dynamics::kSwings) =
      variances.segment<Dynamics::kSwingCount>(kSwings);
  for (Index state = Dynamics::kHarmonics; const auto& [cycle, order, period] : harmonics_) {
    const auto own = variances.segment<3>(kCycles + (3 * cycle));
    const double size = own[0] * std::pow(order, -own[1]);
    dynamics.start.segment<2>(state).setConstant(size);
    dynamics.drift.segment<2>(state).setConstant(size * own[2] / period);
    state += 2;
  }
  return dynamics;
}

double VariancePosterior::LogEvidence(const Dynamics& dynamics, double noise) const {
  double evidence = 0;
  for (const Kalman& filter : filters_) evidence += filter.Filter(dynamics, noise);
  return evidence;
}

double VariancePosterior::LogEvidenceOfConstants() const {
  return LogEvidence(shape_, noise_of_constants_);
}

double VariancePosterior::LogDensity(const Vector& point) const {
  const double evidence = LogEvidence(DynamicsAt(point), NoiseAt(point));
  return std::isfinite(evidence) ? evidence - (point.squaredNorm() / 2) : -INFINITY;
}

void VariancePosterior::Sweep(Summit& summit, double stride, Job& job) const {
  constexpr double kFarthest = 7;
  const auto gains_by = [&](Index slot, double move) {
    Vector next = summit.point;
    if (std::abs(next[slot] += move) > kFarthest) return false;
    const double there = LogDensity(next);
    if (!(there > summit.height)) return false;
    summit = {std::move(next), there};
    return true;
  };
  // Cycles come first, or the other parts would take on their work.
  for (Index slot = centres_.size() - 1; slot >= 0; --slot) {
    job.Checkpoint();
    if (spreads_[slot] == 0) continue;
    const double move = gains_by(slot, -stride) ? -stride : stride;
    while (gains_by(slot, move)) {
    }
  }
}

VariancePosterior::Summit VariancePosterior::FindMode(int sweeps, Job& job) const {
  constexpr double kStride = 0.6;
  const auto climb_from = [&](const Vector& start) {
    Summit summit{start, LogDensity(start)};
    Sweep(summit, kStride, job);
    return summit;
  };
  Vector start = Vector::Zero(centres_.size());
  Summit best = climb_from(start);
  // Wandering can follow a cycle or noise nearly as well, so there may be a second summit where all
  // is calm.
  start.segment<kCycles - kWalk>(kWalk).setConstant(-1.5);
  start[kNoise] = 0.5;
  start[kSlope] = 1.2;  // enough for a straight line to explain the whole
  if (Summit calm = climb_from(start); calm.height > best.height) best = std::move(calm);
  for (int sweep = 1; sweep < sweeps; ++sweep) Sweep(best, kStride * std::pow(0.5, sweep), job);
  return best;
}

std::vector<Vector> VariancePosterior::Sample(Vector point, Index steps, Index count,
                                              Job& job) const {
  Random random(0);
  Vector strides = Vector::Constant(point.size(), 0.7);
  double height = LogDensity(point);
  std::vector<Vector> visits;
  for (Index step = 1; step <= steps; ++step) {
    job.Checkpoint();
    const Index slot = step % point.size();
    Vector next = point;
    next[slot] += strides[slot] * random.Normal();
    const double there = LogDensity(next);
    const bool accepted = std::log(random.Uniform()) < there - height;
    if (accepted) {
      point = std::move(next);
      height = there;
    }
    if (3 * step < steps) strides[slot] *= accepted ? 1.3 : 0.8;
    if (step * count / steps > std::ssize(visits)) visits.push_back(point);
  }
  return visits;
}

}  // namespace gpserve
