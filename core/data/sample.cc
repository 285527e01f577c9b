#include "core/data/sample.h"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>

namespace gpserve {

Sample::Sample(std::vector<WeightedValue> values) {
  boost::sort::pdqsort_branchless(
      values.begin(), values.end(),
      [](WeightedValue a, WeightedValue b) { return a.value < b.value; });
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

std::pair<double, double> Sample::MainRange(double wide) const {
  // Halves keep differences finite. Weights do not count, since a marker may be the commonest
  // value.
  const auto span = [&](size_t from, size_t to) {
    return (values_[to].value / 2) - (values_[from].value / 2);
  };
  const size_t last = values_.size() - 1;
  const size_t steps = std::min(std::max<size_t>(last * 3 / 5, 1), last);
  size_t low = 0;
  for (size_t i = 1; i + steps <= last; ++i) {
    if (span(i, i + steps) < span(low, low + steps)) low = i;
  }
  for (size_t high = low + steps;;) {
    if (low > 0 && span(low - 1, low) <= wide * span(low, high)) {
      --low;
    } else if (high < last && span(high, high + 1) <= wide * span(low, high)) {
      ++high;
    } else {
      return {values_[low].value, values_[high].value};
    }
  }
}

double Snap(double standardised) { return std::rint(standardised * 0x1p30) * 0x1p-30; }

}  // namespace gpserve
