#pragma once

#include <memory>
#include <vector>

#include "core/distribution/target_shape.h"
#include "core/predict/input_space.h"

namespace gpserve {

using Densities = std::vector<std::shared_ptr<const Continuous>>;

// From features to the density of the standardised target, point masses apart.
class DensityEstimator {
 public:
  static std::shared_ptr<const DensityEstimator> Load(RecordReader saved, Index dimensions);
  virtual ~DensityEstimator() = default;

  // The posterior mean density of each row of the block.
  virtual Densities Predict(const InputBlock& block, const TargetShape& shape) const = 0;

  // About `count` equally likely densities from the posterior, at one row of features. They are the
  // same each time, and vary smoothly from row to row.
  virtual Densities Draw(Features row, Index count, const TargetShape& shape) const = 0;

  // The record's text "law" names the class.
  virtual Record Save() const = 0;
};

// A estimator whose densities are curves, which can be rounded, bounded and mixed.
class CurveEstimator : public DensityEstimator {
 public:
  Densities Predict(const InputBlock& block, const TargetShape& shape) const final;
  Densities Draw(Features row, Index count, const TargetShape& shape) const final;

 private:
  virtual std::vector<Curve> Curves(Features x, Support support) const = 0;
  virtual std::vector<Curve> CurveDraws(Features row, Index count, Support support) const = 0;
};

}  // namespace gpserve
