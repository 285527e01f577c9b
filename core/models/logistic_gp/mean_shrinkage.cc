#include "core/models/logistic_gp/mean_shrinkage.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

std::optional<MeanShrinkage> MeanShrinkage::Fit(std::span<const Curve> curves,
                                                const Vector& targets, const ScoredRows& rows) {
  constexpr double kLeastErrors = 1.5;
  const Index n = std::ssize(curves);
  const auto of_each = [&](const auto& statistic) -> Eigen::ArrayXd {
    return Vector::NullaryExpr(n,
                               [&](Index i) { return statistic(curves[static_cast<size_t>(i)]); });
  };
  const Eigen::ArrayXd medians = of_each([](const Curve& curve) { return curve.Quantile(0.5); });
  const Eigen::ArrayXd gaps =
      of_each([](const Curve& curve) { return curve.Moments().mean; }) - medians;
  const Eigen::ArrayXd errors = targets.head(n).array() - medians - gaps;

  // The line follows the model's own gaps, so only the share is learned from the targets.
  const double centre = rows.Mean(medians);
  MeanShrinkage shrinkage{.low = medians.minCoeff(), .high = medians.maxCoeff()};
  shrinkage.slope =
      rows.Mean((medians - centre) * gaps) / (rows.Mean((medians - centre).square()) + 1e-300);
  shrinkage.intercept = rows.Mean(gaps) - (shrinkage.slope * centre);
  const Eigen::ArrayXd to_line = shrinkage.intercept + (shrinkage.slope * medians) - gaps;
  shrinkage.share =
      std::min(rows.Mean(errors * to_line) / (rows.Mean(to_line.square()) + 1e-300), 1.0);
  if (!(shrinkage.share > 0)) return std::nullopt;

  const Eigen::ArrayXd shrunk = of_each([&](Curve curve) {
    shrinkage.Apply(curve);
    return curve.Moments().mean;
  });
  const Gain gain(rows, -(targets.head(n).array() - shrunk).square(), -errors.square());
  return gain.Exceeds(kLeastErrors) ? std::optional(shrinkage) : std::nullopt;
}

std::optional<MeanShrinkage> MeanShrinkage::Of(RecordReader saved) {
  if (!saved.Has("shrinkage")) return std::nullopt;
  const RecordReader own = saved.Child("shrinkage");
  const MeanShrinkage shrinkage{own.Number("intercept"), own.Number("slope"), own.Positive("share"),
                                own.Number("low"), own.Number("high")};
  RecordReader::Require(shrinkage.share <= 1, "share");
  RecordReader::Require(shrinkage.low <= shrinkage.high, "high");
  return shrinkage;
}

// A tilt moves the mean by about its strength in standard deviations. A second one makes up the
// rest.
void MeanShrinkage::Apply(Curve& curve) const {
  constexpr double kStrongest = 0.4;
  const double median = curve.Quantile(0.5);
  MeanAndVariance moments = curve.Moments();
  const double wanted =
      std::lerp(moments.mean, median + intercept + (slope * std::clamp(median, low, high)), share);
  for (const bool again : {false, true}) {
    if (again) moments = curve.Moments();
    const double sd = std::sqrt(moments.variance);
    const double strength = (wanted - moments.mean) / sd;
    if (!std::isfinite(strength) || !std::isfinite(sd)) return;
    curve.Apply({moments.mean, sd, std::clamp(strength, -kStrongest, kStrongest)});
  }
}

}  // namespace gpserve
