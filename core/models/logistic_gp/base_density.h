#pragma once

#include <memory>
#include <vector>

#include "core/distribution/numeric_target.h"
#include "core/distribution/output_warp.h"
#include "core/process/predictor.h"

namespace gpserve {

// Says where the base of a logistic GP sits for each row: in one place, or where two GPs put it.
struct BaseDensity {
  OutputWarp warp = {};
  Placement fixed = {};
  // If these are set, the location is the first's, and the scale is fixed.scale times the root of
  // the first's variance plus the noise, which is `noise_level` times exp of the second.
  std::shared_ptr<const Predictor> mean = {};
  std::shared_ptr<const Predictor> log_noise = {};
  double noise_level = 1;

  static BaseDensity Load(RecordReader saved, Index dimensions);
  Record Save() const;

  std::vector<Placement> Place(Features x, Support support, Variance kind) const;

  // The log density at y of the base alone, with this family of shapes.
  double LogDensity(Base family, double y, const Placement& placement) const;

  // The placement that these values of the two GPs give. The mean stays within the support.
  Placement Combine(double centre, double variance, double log_relative_noise,
                    Support support) const;
};

// The range of the direct form, standardised: that of the data, widened to a stated bound that is
// near, or else by half on each side.
Interval DirectRange(const NumericTarget& target);

// The base that ignores the predictors. The options' base must be Student, normal or uniform.
BaseDensity FitMarginalBase(const NumericTarget& target, const FitOptions& options);

}  // namespace gpserve
