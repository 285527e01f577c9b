#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "core/data/record_reader.h"
#include "core/predict/input_block.h"

namespace gpserve {

// Beyond the data in one feature, a GP would forget what all the others say. So it is asked at the
// edge of the data instead, and its answer is carried on along the slope that it has there.
struct Extrapolation {
  static Extrapolation Of(Features x) { return {x.colwise().minCoeff(), x.colwise().maxCoeff()}; }
  // It does nothing if `saved` has no child "extrapolation".
  static Extrapolation Load(RecordReader saved, Index dimensions);
  Record Save() const { return RecordOf("low", low, "high", high); }

  bool empty() const { return low.size() == 0; }

  // Nothing if no row lies beyond the data.
  std::optional<InputBlock> AtEdge(const InputBlock& block) const;

  // How some statistics of an answer change from the edge to a row, and the standard deviation of
  // that.
  struct Change {
    Eigen::ArrayXd mean;
    Eigen::ArrayXd sd;
  };
  using Statistics = absl::FunctionRef<Eigen::ArrayXd(const InputBlock& row)>;
  std::optional<Change> Beyond(const InputBlock& block, size_t row, const Eigen::ArrayXd& at_edge,
                               Statistics statistics) const;

  Eigen::RowVectorXf low = {};
  Eigen::RowVectorXf high = {};

 private:
  bool Holds(Features x) const;
  FloatMatrix Clamped(Features x) const {
    FloatMatrix clamped = x;
    for (auto row : clamped.rowwise()) row = row.cwiseMax(low).cwiseMin(high);
    return clamped;
  }
};

}  // namespace gpserve
