#pragma once

#include <span>
#include <vector>

#include "core/math/job.h"
#include "core/time/kalman.h"

namespace gpserve {

// What is expected of some series that share their variances.
struct SeriesPrior {
  std::vector<double> periods;
  Index most_harmonics = 10;    // of a cycle
  bool centred = false;         // whether they stay near 0, or else may be at any level
  double least_noise = 0;       // as a factor on the readings' variances
  Index learning_times = 1500;  // from which the variances are learned
};

// The posterior of those variances. A point is their logarithms, each standardised by its
// prior.
class VariancePosterior {
 public:
  // The timelines must count time alike, and outlive it.
  VariancePosterior(std::span<const Timeline> timelines, const SeriesPrior& prior);

  Dynamics DynamicsAt(const Vector& point) const;
  double NoiseAt(const Vector& point) const { return VariancesAt(point)[kNoise]; }
  double LogDensity(const Vector& point) const;

  // The same for the readings alone, if each series were a constant under the noise that suits it.
  double LogEvidenceOfConstants() const;

  struct Summit {
    Vector point;
    double height = 0;  // its log density
  };
  Summit FindMode(int sweeps, Job& job) const;
  // Points that a Metropolis chain visits, evenly spread over so many steps.
  std::vector<Vector> Sample(Vector point, Index steps, Index count, Job& job) const;

  // Of one density, in products. Each time takes some work whatever the states.
  double cost() const {
    return static_cast<double>(times_ * (200 + (shape_.states() * shape_.states())));
  }

 private:
  // After these, each cycle has a size, a rate at which its harmonics fall off, and a drift.
  enum Slot : uint8_t { kNoise, kWalk, kSlope, kBend, kGust, kSwings };
  static constexpr Index kCycles = kSwings + Dynamics::kSwingCount;
  struct Harmonic {
    Index cycle;
    double order;
    double period;  // of the cycle, in steps
  };
  // Moves each variance in turn by strides, for as long as that is uphill.
  void Sweep(Summit& summit, double stride, Job& job) const;
  void LayOutStates(const SeriesPrior& prior);
  void CentrePriors(const SeriesPrior& prior);
  Vector VariancesAt(const Vector& point) const;
  double LogEvidence(const Dynamics& dynamics, double noise) const;

  std::span<const Timeline> timelines_;
  Index times_ = 0;
  std::vector<Harmonic> harmonics_;
  Dynamics shape_;
  std::vector<Kalman> filters_;
  double noise_of_constants_ = 0;
  Vector centres_;
  Vector spreads_;
  double least_noise_ = 0;
};

}  // namespace gpserve
