#include "core/distribution/truncated.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace gpserve {

std::shared_ptr<const Continuous> Truncated(std::shared_ptr<const Continuous> density,
                                            const TargetShape& shape) {
  constexpr int kSteps = 160;
  constexpr double kFarthest = 3.5;  // whose sinh is 16
  if ((std::isinf(shape.bounds.low) && std::isinf(shape.bounds.high)) ||
      density->curve() != nullptr)
    return density;
  const Support support = shape.support();
  const auto [mean, variance] = density->Moments();
  const double sd = std::sqrt(variance);
  const double peak = std::clamp(mean, support.low.at, support.high.at);
  // The further the mean is beyond a bound, the faster the density falls from there.
  const double width = std::max(sd / std::max(std::abs(mean - peak) / sd, 1.0), 1e-9);
  const auto place_of = [&](double y) {
    return std::clamp(std::asinh((y - peak) / width), -kFarthest, kFarthest);
  };
  const Interval places{place_of(support.low.at), place_of(support.high.at)};
  const double top = density->LogDensity(peak);
  std::vector<double> knots;
  std::vector<double> heights;
  // A curve is only cut off at a wall that lies among its knots, so they go one step past each.
  for (int step = -1; step <= kSteps + 1; ++step) {
    const double place = std::lerp(places.low, places.high, static_cast<double>(step) / kSteps);
    knots.push_back(peak + (width * std::sinh(place)));
    heights.push_back(std::exp(std::clamp(density->LogDensity(knots.back()) - top, -200.0, 0.0)));
  }
  return std::make_shared<Curve>(std::move(knots), std::move(heights), /*tails=*/true, support);
}

}  // namespace gpserve
