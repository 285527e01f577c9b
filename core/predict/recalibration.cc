#include "core/predict/recalibration.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kLargestCorrection = 1e100;  // keeps products finite

double FactorOf(RecordReader saved, const std::string& name) {
  const double factor = saved.Positive(name);
  RecordReader::Require(std::max(factor, 1 / factor) < kLargestCorrection, name);
  return factor;
}

double LogOdds(double log_probability) {
  constexpr double kSurest = 700;
  return std::clamp(log_probability - std::log(-std::expm1(std::min(log_probability, 0.0))),
                    -kSurest, kSurest);
}

// A Moebius map of the distance from the mean, from the room before a wall to the room after.
double Bent(double distance, double spread, double room, double new_room) {
  return spread * distance / (1 + (((spread / new_room) - (1 / room)) * distance));
}

}  // namespace

ClassRecalibration ClassRecalibration::Load(RecordReader saved, size_t classes) {
  ClassRecalibration loaded{FactorOf(saved, "slope"), saved.Array("offsets", classes)};
  for (const double offset : loaded.offsets)
    RecordReader::Require(std::abs(offset) < kLargestCorrection, "offsets");
  return loaded;
}

void ClassRecalibration::Apply(std::span<double> log_probabilities) const {
  if (log_probabilities.size() != offsets.size()) return;
  for (size_t c = 0; double& each : log_probabilities) each = (slope * each) + offsets[c++];
  const double total = LogSumExp(log_probabilities);
  for (double& each : log_probabilities) each = std::min(each - total, 0.0);
}

void ClassRecalibration::ApplyWithBand(std::span<double> log_probabilities,
                                       std::span<double> ends) const {
  if (log_probabilities.size() != offsets.size()) return;
  const std::vector<double> before(log_probabilities.begin(), log_probabilities.end());
  Apply(log_probabilities);
  for (size_t k = 0; double& end : ends) {
    const size_t c = k++ % before.size();
    const double gap = LogOdds(std::log(end)) - LogOdds(before[c]);
    end = 1 / (1 + std::exp(-LogOdds(log_probabilities[c]) - (slope * gap)));
  }
}

double TargetMap::operator()(double y) const {
  if (y <= walls.low || y >= walls.high) return y;
  return std::clamp(y < from ? to - Bent(from - y, spread, from - walls.low, to - walls.low)
                             : to + Bent(y - from, spread, walls.high - from, walls.high - to),
                    walls.low, walls.high);
}

TargetMap TargetMap::Converted(const TargetShape& own, const TargetShape& other) const {
  if (own.centre == other.centre && own.scale == other.scale) return *this;
  const auto convert = [&](double y) { return other.Standardise(own.Restore(y)); };
  return {convert(from), convert(to), spread, {convert(walls.low), convert(walls.high)}};
}

std::shared_ptr<const Continuous> TargetMap::Apply(const Continuous& density,
                                                   const TargetShape& shape) const {
  if (const Curve* curve = density.curve()) return shape.Rounded(curve->Mapped(*this));
  const auto [mean, variance] = density.Moments();
  return std::make_shared<Normal>(MeanAndVariance{(*this)(mean), Square(spread) * variance});
}

Recalibration::Location Recalibration::Location::Of(const Distribution& distribution,
                                                    std::optional<double> exposure) {
  const Curve* curve = distribution.rest().curve();
  Location location{.mean = (curve != nullptr ? *curve : distribution.rest()).Moments().mean,
                    .exposure = exposure.value_or(1)};
  if (curve == nullptr) return location;
  const TargetShape& shape = distribution.shape();
  Support fences = shape.support();
  if (shape.discrete) {
    // Counts end at 0, and successes at their trials. Only the curve shows that they are such.
    const double least = shape.Standardise(shape.lattice.Cell(0).low);
    const double most = shape.Standardise(std::ceil(exposure.value_or(INFINITY)) + 0.5);
    if (curve->Cdf(least) < 1e-5) fences.low.at = std::max(fences.low.at, least);
    if (curve->Cdf(most) > 1 - 1e-9) fences.high.at = std::min(fences.high.at, most);
  }
  const auto around_mean = [&](Support support) {
    return Interval{support.low.at < location.mean ? support.low.at : -INFINITY,
                    support.high.at > location.mean ? support.high.at : INFINITY};
  };
  location.fences = around_mean(fences);
  location.bounds =
      around_mean(TargetShape{shape.centre, shape.scale, shape.lattice, shape.bounds}.support());
  return location;
}

Recalibration Recalibration::Load(RecordReader saved, size_t masses) {
  return {saved.Number("shift"), FactorOf(saved, "slope"), FactorOf(saved, "spread"),
          ClassRecalibration::Load(saved.Child("shares"), masses + 1),
          saved.Count("fenced", 1) == 1};
}

TargetMap Recalibration::MapAt(const Location& location, const TargetShape& shape) const {
  const auto& [mean, bounds, fences, exposure] = location;
  const Interval walls = fenced ? fences : bounds;
  // The share of its distance from a wall that the mean keeps, however far it is shifted.
  const double kept = 0.02 * std::min(slope, 1.0);
  const double wanted = shape.Standardise((shift * exposure) + (slope * shape.Restore(mean)));
  const double low = mean - ((1 - kept) * (mean - walls.low));
  const double high = mean + ((1 - kept) * (walls.high - mean));
  return {mean, std::clamp(wanted, low, high), spread, walls};
}

void Recalibration::Apply(const Distribution& distribution, std::optional<double> exposure,
                          absl::FunctionRef<void(const Distribution&)> visit) const {
  const TargetShape& shape = distribution.shape();
  std::vector<double> log_shares(distribution.log_shares().begin(),
                                 distribution.log_shares().end());
  shares.Apply(log_shares);
  const auto rest =
      MapAt(Location::Of(distribution, exposure), shape).Apply(distribution.rest(), shape);
  visit(Distribution(shape, *rest, log_shares));
}

}  // namespace gpserve
