#pragma once

#include <cmath>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

namespace gpserve {

struct MeanAndVariance {
  double mean = 0;
  double variance = 0;
};

// The moments of an even mixture.
MeanAndVariance MixtureOf(std::span<const MeanAndVariance> parts);

// A factor on a density that moves its mean, with next to no change to its shape. Its logarithm is
// `strength` times the number of standard deviations above the mean, which levels off far out.
struct Tilt {
  double mean = 0;
  double sd = 1;
  double strength = 0;

  double LogFactor(double y) const {
    constexpr double kFar = 8;
    return strength * (y - mean) / (sd + (std::abs(y - mean) / kFar));
  }
};

class Curve;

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

  // The curve that it was made from, before any rounding; or null.
  virtual const Curve* curve() const { return nullptr; }

  struct Tilted {
    std::shared_ptr<const Continuous> density;  // null if this kind cannot be tilted
    double mass = 1;                            // that it had before it was normalised
  };
  virtual Tilted Times(const Tilt& /*tilt*/) const { return {}; }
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

// One end of the range in which a target lies.
struct Wall {
  double at = 0;
  bool hard = false;  // nothing lies beyond a hard wall, and next to nothing beyond a soft one
};

struct Support {
  Wall low{-INFINITY};
  Wall high{INFINITY};
};

// A density that is linear between knots, and may fall as a power beyond them. Every answer about a
// row comes from this one form in closed form, so they all agree exactly.
class Curve final : public Continuous {
 public:
  // The knots must not fall; a repeated one is a jump. The heights need not be normalised.
  Curve(std::vector<double> knots, std::vector<double> heights, bool tails, Support support = {});

  // The curves must have had the same support.
  static Curve Mix(const Curve& a, const Curve& b, double share_of_b);
  static Curve Average(std::span<const Curve> curves);
  // The curves are a sample of many, so each is first widened to fill the gaps between them.
  static Curve SmoothAverage(std::span<const Curve> curves, size_t fewest_neighbours,
                             Support support);
  // Over which it smooths each of so many curves.
  static size_t NeighboursAmong(size_t curves) { return (curves / 5) + 1; }

  // That of shift + factor y.
  Curve Moved(double shift, double factor, Support support) const;
  // That of map(y), where the map rises and is taken to be straight between the knots.
  Curve Mapped(absl::FunctionRef<double(double)> map) const;
  const std::vector<double>& knots() const { return knots_; }
  const std::vector<double>& heights() const { return heights_; }
  // The distribution function at the knots.
  const std::vector<double>& levels() const { return cdf_; }

  // Multiplies it by the tilt and normalises it. Returns the mass that it had in between.
  double Apply(const Tilt& tilt);
  Tilted Times(const Tilt& tilt) const override;
  const Curve* curve() const override { return this; }

  double LogDensity(double y) const override;
  double Cdf(double y) const override;
  double Quantile(double level) const override;
  MeanAndVariance Moments() const override;
  double LowerDensityShare(double y) const override { return ShareBelow(Density(y)); }

  // The probability of a value whose density is below this.
  double ShareBelow(double density) const;

  // The integrals of 1, y - origin and (y - origin)^2 from low to high.
  struct Integrals {
    double mass = 0;
    double first = 0;
    double second = 0;
  };
  Integrals Integrate(double low, double high, double origin) const;

  // The log of the mean density from low to high.
  double LogMeanDensity(double low, double high) const;

 private:
  // The density at a distance beyond the last knot is height (1 + distance / reach)^-9.
  struct Tail {
    double height = 0;
    double reach = 1;

    double Mass() const { return height * reach / 8; }
    double Density(double distance) const;
    double MassBeyond(double distance) const;
    double LogDensity(double distance) const;
    double DistanceWithMassBeyond(double mass) const;
    double MassBelow(double density) const;
  };

  Curve() = default;

  double Density(double y) const;
  // The density at y, which lies between the knots `next - 1` and `next`.
  double DensityBefore(size_t next, double y) const;
  size_t NextKnot(double y) const;
  void Confine(Support support);
  size_t SplitAt(double y);
  // Returns the mass that it had.
  double Normalise();

  std::vector<double> knots_;
  std::vector<double> heights_;
  std::vector<double> cdf_;
  Tail left_;
  Tail right_;
};

}  // namespace gpserve
