#pragma once

#include <cmath>
#include <map>
#include <set>

#include "core/api/queries.h"

namespace gpserve {

// A value that a model calls impossible must not leave a mean of losses undefined.
inline constexpr double kWorstLoss = 1e3;

// The mean of a value over any number of rows, in bounded memory. Its variance allows for rows that
// share a group, and for rows that are close in time or, without a time, in their order.
class ClusteredMean {
 public:
  struct Estimate {
    double mean = 0;
    double variance = 0;
    double degrees = 1;         // of freedom
    double effective_rows = 0;  // that would give this variance if they were independent
  };
  struct Cluster {
    double count = 0;
    double sum = 0;
  };

  void Add(double value, const RowScore& row);
  double count() const { return count_; }

  // One or two clusters cannot show how alike their rows are. If `assumed_correlation` is above 0,
  // it then stands in, and a short series is judged with more caution too.
  Estimate Result(double assumed_correlation = 0) const;

 private:
  void NoteTarget(double target);
  // Then the order is no sign of time.
  bool IsSortedByTarget() const;

  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;  // about the mean
  std::map<double, Cluster> by_group_;
  std::map<double, Cluster> by_time_;
  std::map<double, Cluster> by_order_;

  double last_target_ = NAN;
  size_t rises_ = 0;
  size_t falls_ = 0;
  std::set<double> targets_;  // the first few
};

}  // namespace gpserve
