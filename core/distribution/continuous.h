#pragma once

#include <cmath>

namespace gpserve {

struct MeanAndVariance {
  double mean = 0;
  double variance = 0;
};

// A distribution with a density, on the standardised target.
class Continuous {
 public:
  virtual ~Continuous() = default;

  virtual double LogDensity(double y) const = 0;
  virtual double Cdf(double y) const = 0;
  virtual double Quantile(double level) const = 0;
  virtual MeanAndVariance Moments() const = 0;

  // The probability of a value whose density is lower than that of y.
  virtual double LowerDensityShare(double y) const = 0;
};

class Normal final : public Continuous {
 public:
  explicit Normal(MeanAndVariance moments)
      : mean_(moments.mean), sd_(std::sqrt(moments.variance)) {}

  double LogDensity(double y) const override;
  double Cdf(double y) const override;
  double Quantile(double level) const override;
  MeanAndVariance Moments() const override { return {mean_, sd_ * sd_}; }
  double LowerDensityShare(double y) const override;

 private:
  double mean_;
  double sd_;
};

}  // namespace gpserve
