#include "core/distribution/target_shape.h"

#include <algorithm>
#include <utility>

namespace gpserve {
namespace {

constexpr double kFarthest = 1e150;  // keeps squares finite

void PutEnds(Record& record, const std::string& name, Interval ends) {
  if (std::isfinite(ends.low)) PutNumber(record, "lower_" + name, ends.low);
  if (std::isfinite(ends.high)) PutNumber(record, "upper_" + name, ends.high);
}

Interval ReadEnds(RecordReader saved, const std::string& name) {
  const Interval ends{saved.Has("lower_" + name) ? saved.Number("lower_" + name) : -INFINITY,
                      saved.Has("upper_" + name) ? saved.Number("upper_" + name) : INFINITY};
  RecordReader::Require(ends.low < ends.high, name);
  return ends;
}

}  // namespace

TargetShape TargetShape::Load(RecordReader saved) {
  TargetShape shape{saved.Number("centre"),
                    saved.Positive("scale"),
                    {saved.Number("origin"), saved.Number("step")},
                    ReadEnds(saved, "bound"),
                    ReadEnds(saved, "fence"),
                    saved.Array("masses")};
  RecordReader::Require(shape.lattice.step >= 0, "step");
  RecordReader::Require(std::ranges::is_sorted(shape.masses), "masses");
  return shape;
}

Record TargetShape::Save() const {
  Record record;
  PutNumber(record, "centre", centre);
  PutNumber(record, "scale", scale);
  PutNumber(record, "origin", lattice.origin);
  PutNumber(record, "step", lattice.step);
  PutEnds(record, "bound", bounds);
  PutEnds(record, "fence", fences);
  record.doubles["masses"] = masses;
  return record;
}

double TargetShape::Standardise(double y) const {
  if (std::isinf(y)) return y;
  return std::clamp(((y / 2) - (centre / 2)) / scale * 2, -kFarthest, kFarthest);
}

std::ptrdiff_t TargetShape::MassAt(double y) const {
  const auto found = std::ranges::find(masses, y);
  return found == masses.end() ? -1 : found - masses.begin();
}

Support TargetShape::support() const {
  // A rounded value on a bound stands for values on both sides of it.
  Interval hard = bounds;
  if (std::isfinite(hard.low) && lattice.step > 0) {
    hard.low = std::min(hard.low, lattice.Cell(hard.low + (0.499 * lattice.step)).low);
  }
  if (std::isfinite(hard.high) && lattice.step > 0) {
    hard.high = std::max(hard.high, lattice.Cell(hard.high - (0.499 * lattice.step)).high);
  }
  // Beyond a fence that is inside a bound, the little that leaks is cut off by Distribution.
  return {{Standardise(std::max(hard.low, fences.low)), hard.low >= fences.low},
          {Standardise(std::min(hard.high, fences.high)), hard.high <= fences.high}};
}

std::shared_ptr<const Continuous> TargetShape::Rounded(Curve curve) const {
  if (lattice.step == 0) return std::make_shared<Curve>(std::move(curve));
  return std::make_shared<Histogram>(std::move(curve),
                                     Lattice{Standardise(lattice.origin), lattice.step / scale},
                                     Interval{Standardise(bounds.low), Standardise(bounds.high)});
}

}  // namespace gpserve
