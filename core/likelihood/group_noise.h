#pragma once

#include <span>
#include <vector>

#include "core/data/record_reader.h"
#include "core/data/row_context.h"

namespace gpserve {

// The factor on the noise's variance in each group. It is empty if they are all alike.
class GroupNoise {
 public:
  explicit GroupNoise(std::vector<double> factors = {});

  // Reads "group_noise", if `saved` has it.
  static GroupNoise Of(RecordReader saved);
  const std::vector<double>& factors() const { return factors_; }

  // Equally likely ones: a known group's own, or a few that stand for a new group's.
  std::span<const double> At(const RowContext& row) const;

 private:
  std::vector<double> factors_;
  std::vector<double> of_new_group_ = {1};
};

}  // namespace gpserve
