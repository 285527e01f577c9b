#include "core/data/sample.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

Sample::Sample(std::vector<WeightedValue> values) {
  std::ranges::stable_sort(values, {}, &WeightedValue::value);
  double total = 0;
  for (const auto& [value, weight] : values) {
    if (values_.empty() || values_.back().value != value) {
      values_.push_back({.value = value});
      cumulative_.push_back(total);
    }
    values_.back().weight += weight;
    cumulative_.back() = total += weight;
  }
}

double Sample::Quantile(double level) const {
  const auto reached =
      std::lower_bound(cumulative_.begin(), cumulative_.end() - 1, level * weight());
  return values_[static_cast<size_t>(reached - cumulative_.begin())].value;
}

double Sample::RobustScale() const {
  constexpr double kNormalDecile = 1.2816;
  for (const double tail : {0.1, 0.02, 0.004}) {
    const double half_range = (Quantile(1 - tail) / 2) - (Quantile(tail) / 2);
    if (half_range > 0) return half_range / kNormalDecile;
  }
  return (maximum() / 2) - (minimum() / 2);
}

double Snap(double standardised) { return std::nearbyint(standardised * 0x1p30) * 0x1p-30; }

}  // namespace gpserve
