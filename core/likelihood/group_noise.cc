#include "core/likelihood/group_noise.h"

#include <algorithm>

namespace gpserve {

GroupNoise::GroupNoise(std::vector<double> factors) : factors_(std::move(factors)) {
  constexpr size_t kParts = 5;
  if (factors_.empty()) return;
  // The mean of each part of the groups, from the quietest.
  std::vector<double> sorted = factors_;
  std::ranges::sort(sorted);
  of_new_group_.assign(kParts, 0);
  for (size_t k = 0; k < kParts * sorted.size(); ++k)
    of_new_group_[k / sorted.size()] += sorted[k / kParts] / static_cast<double>(sorted.size());
}

GroupNoise GroupNoise::Of(RecordReader saved) {
  if (!saved.Has("group_noise")) return GroupNoise();
  const std::vector<double>& factors = saved.Array("group_noise");
  RecordReader::Require(std::ranges::all_of(factors, [](double factor) { return factor > 0; }),
                        "group_noise");
  return GroupNoise(factors);
}

std::span<const double> GroupNoise::At(const RowContext& row) const {
  const bool known = row.group >= 0 && row.group < std::ssize(factors_);
  return known ? std::span(factors_).subspan(static_cast<size_t>(row.group), 1) : of_new_group_;
}

}  // namespace gpserve
