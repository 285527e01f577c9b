#include "core/time/series_prior.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {

std::vector<VariancePosterior::Harmonic> VariancePosterior::HarmonicsOf(
    const Timeline& timeline, const std::vector<double>& periods, Index most) {
  std::vector<Harmonic> harmonics;
  for (Index cycle = 0; const double own : periods) {
    const double period = own / timeline.step;
    // Readings a step apart show no period under two steps. Months are not all one length.
    const auto shown =
        static_cast<Index>(std::clamp((period / 2) + 0.2, 1.0, static_cast<double>(most)));
    for (Index order = 1; order <= shown; ++order)
      harmonics.push_back({cycle, static_cast<double>(order), period});
    ++cycle;
  }
  return harmonics;
}

Dynamics VariancePosterior::ShapeOf(const Timeline& timeline,
                                    const std::vector<Harmonic>& harmonics) {
  Dynamics shape{.length = std::max(timeline.length(), 1.0)};
  for (const Harmonic& harmonic : harmonics)
    shape.frequencies.push_back(harmonic.order / harmonic.period);
  shape.start = shape.drift = Vector::Zero(Dynamics::kHarmonics + (2 * std::ssize(harmonics)));
  return shape;
}

VariancePosterior::VariancePosterior(const Timeline& timeline, const std::vector<double>& periods,
                                     Index most_harmonics)
    : timeline_(timeline),
      harmonics_(HarmonicsOf(timeline, periods, most_harmonics)),
      shape_(ShapeOf(timeline, harmonics_)),
      kalman_(timeline, shape_),
      centres_(kCycles + (3 * std::ssize(periods))),
      spreads_(Vector::Constant(centres_.size(), 3)) {
  // Slow things are measured by the variance of the whole, and quick ones by that of a step.
  const Index n = timeline.size();
  const auto functions = static_cast<double>(timeline.values.cols());
  const Vector shares = timeline.precisions / timeline.precisions.sum();
  const Eigen::RowVectorXd mean = shares.transpose().lazyProduct(timeline.values);
  const double usual_precision = timeline.precisions.mean();
  const double whole =
      (shares.dot((timeline.values.rowwise() - mean).rowwise().squaredNorm()) / functions) +
      (1e-3 / usual_precision);
  const Vector changes =
      (timeline.values.bottomRows(n - 1) - timeline.values.topRows(n - 1)).rowwise().squaredNorm();
  const double quick =
      (changes.dot(shares.head(n - 1).cwiseMin(shares.tail(n - 1))) / (2 * functions)) +
      (1e-9 * whole);
  const double length = shape_.length;

  shape_.start[Dynamics::kLevel] = (20 * whole) + (4 * mean.cwiseAbs2().maxCoeff());
  least_noise_ = 1e-9 * whole * usual_precision;
  centres_.head<kCycles>() << 0.2 * quick * usual_precision, 0.02 * quick,
      0.3 * whole / Square(length), 0.03 * whole / (length * length * length), 0.002 * quick,
      0.05 * quick, 0.05 * quick, 0.05 * quick;
  for (Index slot = kCycles; slot < centres_.size(); slot += 3) {
    centres_.segment<3>(slot) << 0.1 * whole, 2, 0.002;
    spreads_.segment<3>(slot) << 3, 0.5, 2;
  }
  // With one row at each time, what the rows of a time share is just noise.
  if (timeline.scatter.sum() == 0) centres_[kSwings] = spreads_[kSwings] = 0;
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

double VariancePosterior::LogDensity(const Vector& point) const {
  const double evidence = kalman_.Filter(DynamicsAt(point), NoiseAt(point));
  return std::isfinite(evidence) ? evidence - (point.squaredNorm() / 2) : -INFINITY;
}

double VariancePosterior::Climb(Vector& point, int sweeps, Job& job) const {
  constexpr double kFarthest = 7;
  double height = LogDensity(point);
  const auto gains_by = [&](Index slot, double move) {
    Vector next = point;
    if (std::abs(next[slot] += move) > kFarthest) return false;
    const double there = LogDensity(next);
    if (!(there > height)) return false;
    point = std::move(next);
    height = there;
    return true;
  };
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double stride = 0.6 * std::pow(0.5, sweep);
    // Cycles come first, or the other parts would take on their work.
    for (Index slot = point.size() - 1; slot >= 0; --slot) {
      job.Checkpoint();
      if (spreads_[slot] == 0) continue;
      const double move = gains_by(slot, -stride) ? -stride : stride;
      while (gains_by(slot, move)) {
      }
    }
  }
  return height;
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
