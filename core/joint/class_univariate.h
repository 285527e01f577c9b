#pragma once

#include <cmath>
#include <span>

#include "core/insight/predictive.h"

namespace gpserve {

// The distribution of the index of a class. It borrows their log probabilities.
class ClassUnivariate final : public Univariate {
 public:
  explicit ClassUnivariate(std::span<const double> log_probabilities) : logs_(log_probabilities) {}

  double Quantile(double level) const override {
    size_t index = 0;
    for (; index + 1 < logs_.size(); ++index) {
      level -= std::exp(logs_[index]);
      if (level <= 0) break;
    }
    return static_cast<double>(index);
  }

  double LogScore(double y) const override { return logs_[static_cast<size_t>(y)]; }

  Interval CdfAround(double y) const override {
    double below = 0;
    for (const double log : logs_.first(static_cast<size_t>(y))) below += std::exp(log);
    return {below, below + std::exp(LogScore(y))};
  }

 private:
  std::span<const double> logs_;
};

}  // namespace gpserve
