#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/api/queries.h"

// The forecasts that a backtest sets beside a model's. Each group has its own, and a new group gets
// that of all the rows.
namespace gpserve {

struct Observation {
  size_t row = 0;  // in the table
  double time = 0;
  size_t step = 0;  // the number of distinct times before it
  double group = 0;
  double target = 0;  // or the index of its class
  double exposure = 1;
};

// A normal about the value of the latest season, whose variance is that of the past changes from
// one season to the next, times the number of seasons ahead.
class SeasonalNaive {
 public:
  // The past is in order of time. A season of 0 is one step, and `gap` is the usual time of a step.
  SeasonalNaive(std::span<const Observation> past, double season, double gap);

  // False if the past is no longer than a season.
  bool has_spread() const { return all_.changes > 0; }
  // `rounding_step` is the target's, or 0.
  RowScore Score(const Observation& later, double rounding_step) const;

 private:
  struct Point {
    double time = 0;
    size_t step = 0;
    double mean = 0;  // for a unit of exposure
    double rows = 0;
  };
  struct Series {
    const Point& Nearest(double time) const;

    std::vector<Point> points;
    double squares = 0;
    double changes = 0;
  };

  void Add(const Observation& row, Series& series) const;

  double season_;
  double slack_;
  std::map<double, Series> groups_;
  Series all_;
  double usual_variance_ = 0;  // of the groups
};

// The shares that the classes have had.
class PastShares {
 public:
  explicit PastShares(std::span<const Observation> past);

  bool Has(double label) const { return of_class_.contains(label); }
  RowScore Score(const Observation& later) const;

 private:
  double rows_;
  std::map<double, double> of_class_;
  std::map<double, double> of_group_;
  std::map<std::pair<double, double>, double> of_both_;
};

}  // namespace gpserve
