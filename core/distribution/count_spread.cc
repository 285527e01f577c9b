#include "core/distribution/count_spread.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// Beyond these, a count model has nothing to say, and its sums would overflow.
MeanAndVariance Tamed(MeanAndVariance log_mean) {
  return {std::clamp(log_mean.mean, -200.0, CountSpread::kMostLogMean),
          std::min(log_mean.variance, 4.0)};
}

// The part that is not 0 outright. A normal doubt about the log mean is spread over a few negative
// binomials, each of which takes some of it into its own dispersion.
class Mixture {
 public:
  Mixture(const CountSpread& spread, MeanAndVariance log_mean) {
    constexpr double kNarrow = 0.06;
    constexpr double kOwnShare = 0.25;
    constexpr int kEachSide = 3;
    const int each_side = log_mean.variance < kNarrow + (spread.quadratic / 5) ? 0 : kEachSide;
    const double own = (each_side == 0 ? 1 : kOwnShare) * log_mean.variance;
    const double sd = std::sqrt(log_mean.variance - own);
    double total = 0;
    double mean = 0;
    for (int node = -each_side; node <= each_side; ++node) {
      total += std::exp(-node * node / 2.0);
      mean += std::exp((sd * node) - (node * node / 2.0));
    }
    for (int node = -each_side; node <= each_side; ++node) {
      const double m = std::exp(log_mean.mean + (log_mean.variance / 2) + (sd * node)) * total /
                       mean / (1 - spread.zeros);
      const double excess =
          spread.linear + (m * (((1 + spread.quadratic) * std::exp(own)) - 1)) + (1e-7 * m);
      const double shape = m / excess;
      parts_.push_back({m, excess, shape, std::log(excess) - std::log1p(excess),
                        std::log((1 - spread.zeros) / total) - (node * node / 2.0) -
                            (shape * std::log1p(excess)) - LogGamma(shape)});
    }
  }

  double LogProbability(double count) const {
    absl::InlinedVector<double, 8> logs;
    for (const Part& part : parts_)
      logs.push_back(part.log_factor + LogGamma(count + part.shape) + (count * part.log_odds));
    return LogSumExp(logs) - LogGamma(count + 1);
  }
  // The finest detail near a count.
  double SdNear(double count) const {
    const Part& middle = parts_[parts_.size() / 2];
    return std::sqrt(std::min(count * (1 + (middle.excess * std::max(count / middle.mean, 0.3))),
                              count * count));
  }
  double lowest() const {
    return parts_.front().mean - (9 * std::sqrt(parts_.front().mean * (1 + parts_.front().excess)));
  }
  double highest_mean() const { return parts_.back().mean; }

 private:
  struct Part {
    double mean;
    double excess;  // of the variance over the mean, as a share of it
    double shape;
    double log_odds;
    double log_factor;
  };
  absl::InlinedVector<Part, 8> parts_;
};

}  // namespace

CountSpread CountSpread::Load(RecordReader saved) {
  const CountSpread spread{saved.Number("linear"), saved.Number("quadratic"),
                           saved.Number("zeros")};
  RecordReader::Require(std::min({spread.linear, spread.quadratic, spread.zeros}) >= 0 &&
                            spread.zeros < 1 && spread.linear + spread.quadratic < 1e9,
                        "zeros");
  return spread;
}

double CountSpread::LogProbability(double count, MeanAndVariance log_mean) const {
  const double log_probability = Mixture(*this, Tamed(log_mean)).LogProbability(count);
  return count == 0 && zeros > 0 ? LogAdd(log_probability, std::log(zeros)) : log_probability;
}

MeanAndVariance CountSpread::Moments(MeanAndVariance log_mean) const {
  log_mean = Tamed(log_mean);
  const double mean = std::exp(log_mean.mean + (log_mean.variance / 2));
  return {mean,
          (mean * (1 + linear)) +
              (Square(mean) * (((1 + quadratic) * std::exp(log_mean.variance) / (1 - zeros)) - 1))};
}

Curve CountSpread::CurveOf(MeanAndVariance log_mean, const TargetShape& shape) const {
  constexpr double kKnotsInAnSd = 8;
  constexpr double kNegligible = 1e-10;
  constexpr size_t kMostKnots = 2000;
  constexpr double kLargest = 1e12;  // whose probability is not yet lost to rounding
  const Mixture mixture(*this, Tamed(log_mean));
  // The first knot has no height, so there is no tail below it.
  std::vector<double> knots = {shape.Standardise(-0.5)};
  std::vector<double> heights = {0};
  const auto add = [&](double y, double height) {
    knots.push_back(shape.Standardise(y));
    heights.push_back(std::max(height, 1e-300));
  };
  for (double count = 0; knots.size() < kMostKnots && count < kLargest;) {
    const double probability = std::exp(mixture.LogProbability(count)) + (count == 0 ? zeros : 0);
    const double stride = std::max(std::floor(mixture.SdNear(count) / kKnotsInAnSd), 1.0);
    if (stride == 1) add(count - 0.5, probability);
    add(stride == 1 ? count + 0.5 : count, probability);
    if (count > mixture.highest_mean() + 2 && probability * count < kNegligible) break;
    count = std::max(count + stride, count > 0 ? std::floor(mixture.lowest()) : 0);
  }
  return {std::move(knots), std::move(heights), /*tails=*/true, shape.support()};
}

}  // namespace gpserve
