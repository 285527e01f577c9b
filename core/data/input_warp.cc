#include "core/data/input_warp.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpserve {
namespace {

constexpr double kFarthest = 1e100;      // keeps squares finite
constexpr double kFarthestExcess = 1e6;  // keeps single-precision distances finite
constexpr double kHeavyTailRatio = 2.5;  // of the standard deviation to the robust scale
constexpr double kTailKnee = 2;          // a heavy tail is logarithmic beyond this many scales
constexpr double kWildest = 8;           // and counts no further out than this towards the spread
constexpr double kDecades = 300;         // between the sizes at the two outer deciles
constexpr int kPowerQuantiles = 200;
constexpr int kCdfKnots = 32;
constexpr double kCdfBandwidth = 0.4;

// The power is a whole number of quarters, so roots and products can stand in for std::pow, which
// would be most of the time that it takes to encode a row.
double YeoJohnson(double z, double power) {
  const double exponent = 1 + (std::copysign(1.0, z) * (power - 1));
  if (exponent == 0) return std::copysign(std::log1p(std::abs(z)), z);
  const auto quarters = static_cast<unsigned>(4 * std::abs(exponent));
  const double base = 1 + std::abs(z);
  const double root = std::sqrt(base);
  const std::array<double, 4> fractions = {1, std::sqrt(root), root, root * std::sqrt(root)};
  const std::array<double, 4> wholes = {1, base, base * base, base * base * base};
  const double raised = wholes[quarters / 4] * fractions[quarters % 4];
  const std::array<double, 2> divisors = {exponent, -exponent * raised};
  return std::copysign((raised - 1) / divisors[exponent < 0 ? 1 : 0], z);
}

// The power under which `values` look most normal.
double BestPower(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  double skew = 0;
  for (const double z : values) skew += std::copysign(std::log1p(std::abs(z)), z) / count;
  double best = 1;
  double lowest = INFINITY;
  for (int quarters = -4; quarters <= 12; ++quarters) {
    const double power = quarters / 4.0;
    double mean = 0;
    double square = 0;
    for (const double z : values) {
      const double bent = YeoJohnson(z, power);
      mean += bent / count;
      square += bent * bent / count;
    }
    const double loss = (std::log(square - (mean * mean) + 1e-12) / 2) - (power * skew);
    if (loss < lowest) {
      lowest = loss;
      best = power;
    }
  }
  return best;
}

}  // namespace

// No scale suits a column whose values are spread over many decades: most of them would be one.
Sample InputWarp::Unfolded(const Sample& sample, std::optional<Inputs> inputs) {
  std::vector<WeightedValue> values;
  for (const auto& [value, weight] : sample.values()) {
    if (value != 0) values.push_back({std::abs(value), weight});
  }
  if (!inputs || values.size() < 4) return sample;
  const Sample sizes(values);
  if (sizes.Quantile(0.9) < kDecades * sizes.Quantile(0.1)) return sample;
  decades_from_ = sizes.Quantile(0.005);
  values = sample.values();
  for (WeightedValue& value : values) value.value = Unfold(value.value);
  return Sample(std::move(values));
}

double InputWarp::Unfold(double x) const {
  return decades_from_ > 0 ? std::asinh(std::clamp(x / decades_from_, -1e300, 1e300)) : x;
}

InputWarp::InputWarp(const Sample& given, std::optional<Inputs> inputs) {
  const Sample sample = Unfolded(given, inputs);
  centre_ = sample.Quantile(0.5);
  scale_ = sample.RobustScale();
  const auto centre_and_spread = [&](const auto& f) {
    const double mean = sample.Mean(f);
    const double variance = sample.Mean([&](double x) { return (f(x) - mean) * (f(x) - mean); });
    return std::pair(mean, std::max(std::sqrt(variance), 1e-6));
  };
  const auto [mean, sd] = centre_and_spread([&](double x) { return Standardise(x); });
  heavy_tailed_ = inputs.has_value() && sd > kHeavyTailRatio;
  if (!heavy_tailed_) {
    centre_ += mean * scale_;
    scale_ *= sd;
  }
  low_ = Standardise(sample.minimum());
  high_ = Standardise(sample.maximum());

  const auto bent_quantiles = [&](int count) {
    std::vector<double> values(static_cast<size_t>(count));
    for (int i = 0; i < count; ++i) {
      values[static_cast<size_t>(i)] = Bend(Standardise(sample.Quantile((i + 0.5) / count)));
    }
    return values;
  };
  if (inputs == Inputs::kCdf) {
    knots_ = bent_quantiles(kCdfKnots);
    return;
  }
  // With two values a warp changes nothing.
  if (inputs == Inputs::kPower && sample.values().size() > 2) {
    power_ = BestPower(bent_quantiles(kPowerQuantiles));
  }
  if (heavy_tailed_ || power_ != 1) {
    std::tie(bent_centre_, bent_scale_) = centre_and_spread(
        [&](double x) { return std::clamp(Bend(Standardise(x)), -kWildest, kWildest); });
  }
}

double InputWarp::Standardise(double x) const {
  return Snap(std::clamp(((x / 2) - (centre_ / 2)) / scale_ * 2, -kFarthest, kFarthest));
}

double InputWarp::Bend(double z) const {
  if (heavy_tailed_) z = kTailKnee * std::asinh(z / kTailKnee);
  if (knots_.empty()) return power_ == 1 ? z : YeoJohnson(z, power_);
  double sum = 0;
  for (const double knot : knots_) sum += std::tanh((z - knot) / kCdfBandwidth);
  return sum / static_cast<double>(knots_.size());
}

// A little beyond a heavy tail's last value is many robust scales, but it is not far.
double InputWarp::OutsideUnit() const {
  return heavy_tailed_ ? std::max((high_ - low_) / kWildest, 1.0) : 1;
}

InputWarp::Warped InputWarp::At(double x) const {
  const double z = Standardise(Unfold(x));
  const double inside = std::clamp(z, low_, high_);
  const double beyond = z == inside ? 0 : (z - inside) / OutsideUnit();
  const double excess = std::min(std::abs(beyond), kFarthestExcess);
  if (!knots_.empty()) return {Bend(z), excess};
  return {std::clamp(((Bend(inside) - bent_centre_) / bent_scale_) + beyond, -kFarthestExcess,
                     kFarthestExcess),
          excess};
}

double InputWarp::Within(double x) const {
  return (Bend(std::clamp(Standardise(Unfold(x)), low_, high_)) - bent_centre_) / bent_scale_;
}

InputWarp::InputWarp(RecordReader saved)
    : decades_from_(saved.Has("decades_from") ? saved.Number("decades_from") : 0),
      centre_(saved.Number("centre")),
      scale_(saved.Positive("scale")),
      low_(saved.Number("low")),
      high_(saved.Number("high")),
      heavy_tailed_(saved.Count("heavy_tailed", 1) == 1),
      power_(saved.Number("power")),
      knots_(saved.Array("knots")),
      bent_centre_(saved.Number("bent_centre")),
      bent_scale_(saved.Positive("bent_scale")) {
  RecordReader::Require(low_ <= high_, "low");
  RecordReader::Require(std::abs(power_ - 1) <= 2 && std::rint(4 * power_) == 4 * power_, "power");
}

Record InputWarp::Save() const {
  return RecordOf("decades_from", decades_from_, "centre", centre_, "scale", scale_, "low", low_,
                  "high", high_, "heavy_tailed", heavy_tailed_, "power", power_, "knots", knots_,
                  "bent_centre", bent_centre_, "bent_scale", bent_scale_);
}

}  // namespace gpserve
