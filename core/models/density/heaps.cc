#include "core/models/density/heaps.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kLargestHeapShare = 1 - 1e-6;

// What heaps leave of a density. It borrows them.
class Thinned final : public Continuous {
 public:
  Thinned(std::shared_ptr<const Continuous> whole, const Heaps& heaps, Lattice lattice)
      : whole_(std::move(whole)), heaps_(heaps), lattice_(lattice) {
    for (const Heaps::Heap& heap : heaps.all) {
      const double below = whole_->Cdf(heap.zone.low);
      levels_.push_back({below, std::max(whole_->Cdf(heap.zone.high), below)});
      left_ -= Taken(levels_.size() - 1);
    }
  }

  double Taken(size_t k) const { return heaps_.all[k].share * levels_[k].width(); }
  double left() const { return left_; }

  double LogDensity(double y) const override {
    return whole_->LogDensity(y) + heaps_.LogKept(y) - std::log(left_);
  }

  double Cdf(double y) const override {
    const double level = whole_->Cdf(y);
    double kept = level;
    for (size_t k = 0; const auto& [low, high] : levels_)
      kept -= heaps_.all[k++].share * (std::clamp(level, low, high) - low);
    return std::clamp(kept / left_, 0.0, 1.0);
  }

  double Quantile(double level) const override {
    level *= left_;
    for (size_t k = 0; k < levels_.size() && level > levels_[k].low; ++k) {
      const double share = heaps_.all[k].share;
      level += std::min(share / (1 - share) * (level - levels_[k].low), Taken(k));
    }
    return whole_->Quantile(std::min(level, 1 - 0x1p-53));
  }

  MeanAndVariance Moments() const override {
    const MeanAndVariance whole = whole_->Moments();
    double shift = 0;
    double second = whole.variance;
    for (size_t k = 0; const auto& [mass, zone, share] : heaps_.all) {
      shift += (Taken(k++) * whole.mean) - (share * RoundedMoment(*curve(), lattice_, zone));
      second -= share * curve()->Integrate(zone.low, zone.high, whole.mean).second;
    }
    return {whole.mean + (shift / left_), std::max((second / left_) - Square(shift / left_), 0.0)};
  }

  double LowerDensityShare(double y) const override { return whole_->LowerDensityShare(y); }
  const Curve* curve() const override { return whole_->curve(); }

 private:
  std::shared_ptr<const Continuous> whole_;
  const Heaps& heaps_;
  Lattice lattice_;
  std::vector<Interval> levels_;  // of the whole density, at the ends of each zone
  double left_ = 1;
};

// It reaches equally far to each side, and stops short of the walls and of the other masses' zones.
Interval ZoneOf(size_t mass, const TargetShape& shape) {
  constexpr double kFarthestReach = 0.25;  // in standard deviations
  const double y = shape.Standardise(shape.masses[mass]);
  double reach =
      std::min({kFarthestReach, y - shape.support().low.at, shape.support().high.at - y});
  for (const double other : shape.masses) {
    if (other != shape.masses[mass])
      reach = std::min(reach, std::abs(shape.Standardise(other) - y) / 2);
  }
  const Lattice lattice = StandardLattice(shape);
  if (lattice.step > 0)
    reach = lattice.step * std::max(std::floor((reach / lattice.step) - 0.499), 0.0);
  return {lattice.Cell(y).low - reach, lattice.Cell(y).high + reach};
}

}  // namespace

double RoundedMoment(const Curve& curve, const Lattice& standardised, Interval over) {
  constexpr int kCellsEachSide = 64;  // of the usual value
  double moment = curve.Integrate(over.low, over.high, 0).first;
  for (int k = -kCellsEachSide; standardised.step > 0 && k <= kCellsEachSide; ++k) {
    const Interval cell = standardised.Cell(k * standardised.step);
    if (cell.middle() > over.low && cell.middle() < over.high)
      moment -= curve.Integrate(cell.low, cell.high, cell.middle()).first;
  }
  return moment;
}

Heaps Heaps::Of(const TrainingSet& set, const TargetShape& shape) {
  const Eigen::ArrayXd standardised =
      set.targets.unaryExpr([&](double y) { return shape.Standardise(y); });
  const double half_row = set.weights.sum() / set.counts.sum() / 2;
  Heaps heaps;
  for (size_t k = 0; k < shape.masses.size(); ++k) {
    const double value = shape.masses[k];
    if (value <= shape.fences.low || value >= shape.fences.high) continue;
    Interval zone = ZoneOf(k, shape);
    if (!heaps.all.empty()) zone.low = std::max(zone.low, heaps.all.back().zone.high);
    zone.high = std::max(zone.high, zone.low + DBL_EPSILON);
    const double on = (set.targets.array() == value).select(set.weights, 0).sum() + half_row;
    const double near =
        (standardised >= zone.low && standardised < zone.high && set.targets.array() != value)
            .select(set.weights, 0)
            .sum();
    heaps.all.push_back({k, zone, std::min(on / (on + near + half_row), kLargestHeapShare)});
  }
  return heaps;
}

Heaps Heaps::Load(RecordReader saved, const TargetShape& shape) {
  Heaps heaps;
  for (const RecordReader& each : saved.Children("heaps")) {
    const Heap heap{each.Count("mass", shape.masses.size()),
                    {each.Number("low"), each.Number("high")},
                    each.Positive("share")};
    const bool in_order = heaps.all.empty() || (heaps.all.back().mass < heap.mass &&
                                                heaps.all.back().zone.high <= heap.zone.low);
    RecordReader::Require(in_order && heap.mass < shape.masses.size() &&
                              heap.zone.low <= heap.zone.high && heap.share <= kLargestHeapShare,
                          "heaps");
    heaps.all.push_back(heap);
  }
  return heaps;
}

double Heaps::LogKept(double y) const {
  const auto heap = std::ranges::find_if(all, [&](const Heap& each) { return each.Holds(y); });
  return heap == all.end() ? 0 : std::log1p(-heap->share);
}

std::shared_ptr<const Continuous> Heaps::Take(std::shared_ptr<const Continuous> density,
                                              const TargetShape& shape,
                                              std::span<double> log_shares) const {
  if (all.empty()) return density;
  RecordReader::Require(density->curve() != nullptr, "heaps");
  auto thinned = std::make_shared<Thinned>(std::move(density), *this, StandardLattice(shape));
  double pooled = log_shares.back();
  for (const Heap& heap : all) pooled = LogAdd(pooled, log_shares[heap.mass]);
  pooled = std::min(pooled, 0.0);
  for (size_t k = 0; k < all.size(); ++k)
    log_shares[all[k].mass] = pooled + std::log(std::max(thinned->Taken(k), 0x1p-53));
  log_shares.back() = pooled + std::log(thinned->left());
  return thinned;
}

}  // namespace gpserve
