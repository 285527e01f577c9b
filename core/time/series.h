#pragma once

#include <bit>
#include <vector>

#include "core/data/row_context.h"
#include "core/math/job.h"
#include "core/time/series_prior.h"

namespace gpserve {

// The weight of a standard normal factor that some rows share. The factor is known by a hash.
struct Loading {
  uint64_t factor = 0;
  double weight = 0;
};

// The hash of one of a family of factors.
inline uint64_t FactorOf(uint64_t family, double member) {
  return Random(family, std::bit_cast<uint64_t>(member + 0.0)).Bits();
}

// The posterior of some functions of time, between the readings and beyond them.
struct Series {
  static Series Load(RecordReader saved, Index functions);
  Record Save() const;

  // Writes each function's mean, and returns their variance. A time of NaN is any time.
  double At(double time, Eigen::Ref<Eigen::RowVectorXd> mean) const;
  // A later row shares no shock with the last readings, even at their time: those are only the
  // first of its rows, and no fair sample.
  double At(const RowContext& row, Eigen::Ref<Eigen::RowVectorXd> mean) const;
  // Shares that variance out among the factors of a family, so that two rows have the covariance of
  // their times.
  void AddLoadings(const RowContext& row, uint64_t family, std::vector<Loading>& loadings) const;

  double origin = 0;
  double step = 1;
  Dynamics dynamics = {};
  Belief last = {};
  // The factor on all that a forecast's variance gains after its first step.
  double widening = 1;
  // At some times, in steps: the states as in Kalman::Smoothed, and the variance of the value.
  std::vector<double> knots = {};
  Matrix states = {};
  Vector variances = {};
  // Of the value at a time drawn from the readings'.
  Eigen::RowVectorXd usual = {};
  double usual_variance = 0;

 private:
  double Ahead(double steps, Eigen::Ref<Eigen::RowVectorXd> mean) const;
};

struct FittedSeries {
  std::vector<Series> series;  // of each part
  // For each reading, what the others say of it.
  Matrix held_out;
  Vector held_out_variance;
  double log_evidence = 0;
  double gain = 0;  // in nats, over constants
};

// Fits a series to each part of the readings, which is a list of rows, and no two of which overlap.
// They share their variances. If `averaged`, forecasts average over the posterior of those, and
// else they take its mode.
FittedSeries FitSeries(const Readings& readings, const std::vector<std::vector<Index>>& parts,
                       const SeriesPrior& prior, bool averaged, Job& job);

// A quick estimate of that gain, for one series with these periods.
double EvidenceOfSeries(const Timeline& timeline, const std::vector<double>& periods, Job& job);

}  // namespace gpserve
