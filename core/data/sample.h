#pragma once

#include <utility>
#include <vector>

namespace gpserve {

struct WeightedValue {
  double value = 0;
  double weight = 0;
};

// An empirical distribution: distinct values in order, each with its total weight.
class Sample {
 public:
  // `values` must not be empty.
  explicit Sample(std::vector<WeightedValue> values);

  const std::vector<WeightedValue>& values() const { return values_; }
  double weight() const { return cumulative_.back(); }
  double minimum() const { return values_.front().value; }
  double maximum() const { return values_.back().value; }

  // The smallest value with at least this share of the weight at or below it.
  double Quantile(double level) const;

  // The standard deviation of a normal with the same central 80%, so that wild values do not count.
  // It looks further out while that range is a single value, and is 0 only for a constant.
  double RobustScale() const;

  // The least and the greatest of the values that no wide gap cuts off from the rest. A gap is wide
  // if it is this many times the range of the rest.
  std::pair<double, double> MainRange(double wide) const;

  // The weighted mean of f(value).
  template <typename F>
  double Mean(const F& f) const {
    double sum = 0;
    for (const auto& [value, share] : values_) sum += share * f(value);
    return sum / weight();
  }

 private:
  std::vector<WeightedValue> values_;
  std::vector<double> cumulative_;
};

// Rounds away the last bits of a standardised value, which depend on the units it came in, so that
// a change of units leads a fit through the very same steps.
double Snap(double standardised);

}  // namespace gpserve
