#pragma once

#include <vector>

#include "core/math/matrix.h"

namespace gpserve {

// How the values that two rows have in one column are correlated. The parts add up.
struct RowCorrelation {
  // It is amplitude * exp(-time apart / scale).
  struct Serial {
    double amplitude = 0;
    double scale = 1;
  };
  double intraclass = 0;  // for any two rows of a group
  Serial within = {};     // for two of one group
  Serial across = {};     // for two of different groups, such as shops under the same weather
};

// So many rows, whose pairs have this correlation on average, give a mean that is as exact as that
// of this many independent ones.
inline double EffectiveRows(double rows, double correlation) {
  return 1 / (correlation + ((1 - correlation) / rows));
}

// The counts, times and groups of a random sample of rows. Without times or groups, all have one.
class SampleDesign {
 public:
  SampleDesign(const Vector& counts, const Vector& times, const Vector& groups);

  double rows() const { return rows_; }
  double Mean(const Vector& values) const { return shares_.dot(values); }
  // With a mean of 0 and a variance of 1; or all 0, if they do not vary.
  Vector Standardized(const Vector& values) const;

  // Follows the autocorrelation for up to so many rows. With 1, the series is taken for an AR(1).
  RowCorrelation Estimate(const Vector& values, Index lags) const;
  // The mean over all pairs of observations. The sample estimates that of the whole table.
  double MeanOverPairs(const RowCorrelation& correlation) const;
  // How much of the groups' effects is left in the difference between the means of two samples:
  // none, if they have the same groups in the same shares.
  double ShareUnmatched(const SampleDesign& other) const;

 private:
  struct Group {
    double key;
    double share = 0;
    std::vector<Index> rows = {};
  };

  RowCorrelation::Serial EstimateSerial(const Vector& values, bool within, double baseline,
                                        Index lags) const;
  double SumOverPairs(const std::vector<Index>& rows, double scale) const;

  double rows_;
  Vector shares_;
  Vector own_pairs_;  // the part of each squared share that pairs an observation with itself
  Vector times_;
  Vector keys_;
  std::vector<Index> by_time_;
  std::vector<Index> by_group_;  // and then by time
  std::vector<Group> groups_;    // by key
  double pairs_;                 // of different observations, as a share of all
  double pairs_in_groups_;
};

}  // namespace gpserve
