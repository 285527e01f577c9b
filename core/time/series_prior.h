#pragma once

#include <vector>

#include "core/math/job.h"
#include "core/time/kalman.h"

namespace gpserve {

// The posterior of a series' variances. A point is their logarithms, each standardised by its
// prior.
class VariancePosterior {
 public:
  // The timeline must outlive it. A cycle gets at most so many harmonics.
  VariancePosterior(const Timeline& timeline, const std::vector<double>& periods,
                    Index most_harmonics);

  Vector Start() const { return Vector::Zero(centres_.size()); }
  Dynamics DynamicsAt(const Vector& point) const;
  double NoiseAt(const Vector& point) const { return VariancesAt(point)[kNoise]; }
  double LogDensity(const Vector& point) const;

  // Moves a point uphill, one variance at a time, and returns its log density.
  double Climb(Vector& point, int sweeps, Job& job) const;
  // Points that a Metropolis chain visits, evenly spread over so many steps.
  std::vector<Vector> Sample(Vector point, Index steps, Index count, Job& job) const;

  // Of one density, in products.
  double cost() const {
    return static_cast<double>(timeline_.size() * shape_.states() * shape_.states());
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
  static std::vector<Harmonic> HarmonicsOf(const Timeline& timeline,
                                           const std::vector<double>& periods, Index most);
  static Dynamics ShapeOf(const Timeline& timeline, const std::vector<Harmonic>& harmonics);
  Vector VariancesAt(const Vector& point) const;

  const Timeline& timeline_;
  std::vector<Harmonic> harmonics_;
  Dynamics shape_;
  Kalman kalman_;
  Vector centres_;
  Vector spreads_;
  double least_noise_ = 0;
};

}  // namespace gpserve
