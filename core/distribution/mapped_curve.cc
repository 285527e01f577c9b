#include <cmath>

#include "core/distribution/curve.h"

namespace gpserve {

// Each piece keeps its probability, so the density jumps a little wherever the map bends.
Curve Curve::Mapped(absl::FunctionRef<double(double)> map) const {
  constexpr double kSameSlope = 1e-9;
  Curve mapped;
  mapped.knots_.reserve(2 * knots_.size());
  mapped.heights_.reserve(2 * knots_.size());
  const auto add = [&](double knot, double height) {
    mapped.knots_.push_back(knot);
    mapped.heights_.push_back(height);
  };
  const auto tail = [&](const Tail& own, double end, double outward) {
    const double reach = std::abs(map(end + (outward * own.reach)) - map(end));
    return reach > 0 ? Tail{own.height * own.reach / reach, reach} : own;
  };
  mapped.left_ = tail(left_, knots_.front(), -1);
  mapped.right_ = tail(right_, knots_.back(), 1);
  add(map(knots_.front()), mapped.left_.height);
  for (size_t j = 1; j < knots_.size(); ++j) {
    const double start = mapped.knots_.back();
    const double end = map(knots_[j]);
    if (!(end > start)) continue;
    const double squeeze = (knots_[j] - knots_[j - 1]) / (end - start);
    const double first = squeeze * heights_[j - 1];
    if (std::abs(first - mapped.heights_.back()) > kSameSlope * first) add(start, first);
    add(end, squeeze * heights_[j]);
  }
  mapped.Normalise();
  return mapped;
}

}  // namespace gpserve
