#pragma once

#include <memory>
#include <vector>

#include "core/distribution/target_shape.h"
#include "core/predict/input_space.h"
#include "core/process/predictor.h"
#include "core/time/series.h"
#include "core/train/trainer.h"
#include "core/trees/pool.h"

namespace gpserve {

using Densities = std::vector<std::shared_ptr<const Continuous>>;

// A GP that a standardised target equals, but for Gaussian noise.
class LatentFunction {
 public:
  // The posterior at one value of the hyperparameters.
  struct Member {
    double weight = 1;
    std::shared_ptr<const Predictor> predictor;
    double noise = 1;               // a variance
    std::optional<Pool> pool = {};  // with trees

    Record Save() const {
      return RecordOf("weight", weight, "predictor", predictor, "noise", noise, "pool", pool);
    }
  };

  virtual ~LatentFunction() = default;

  // The function without the noise, for each row of the block.
  virtual std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const = 0;
  virtual double Noise() const = 0;
  virtual const Member& mode() const = 0;
};

// From features to the density of the standardised target, point masses apart.
class DensityEstimator {
 public:
  virtual ~DensityEstimator() = default;

  // The posterior mean density of each row of the block.
  virtual Densities Predict(const InputBlock& block, const TargetShape& shape) const = 0;

  // About `count` equally likely densities from the posterior, at one row of features. They are the
  // same each time, and vary smoothly from row to row.
  virtual Densities Draw(Features row, const RowContext& row_context, Index count,
                         const TargetShape& shape) const = 0;

  // The record's text "distribution" names the class.
  virtual Record Save() const = 0;
  // Of a regression, the function without the noise, for each row of the block; and else nothing.
  virtual std::vector<MeanAndVariance> Latent(const InputBlock& /*block*/,
                                              Variance /*kind*/) const {
    return {};
  }
  // Null unless that function is a GP.
  virtual const LatentFunction* latent_function() const { return nullptr; }
  // As StructuralModel::LoadingsAt; or nothing, if it is no such model.
  virtual std::vector<Loading> LoadingsAt(Features /*row*/, const RowContext& /*row_context*/,
                                          double /*group*/, const TargetShape& /*shape*/) const {
    return {};
  }
};

// From a curve for each completion of a block, to a density for each row.
Densities DensitiesOf(std::vector<Curve> curves, const InputBlock& block, const TargetShape& shape);

// An estimator whose densities are curves, which can be rounded, bounded and mixed.
class CurveEstimator : public DensityEstimator {
 public:
  Densities Predict(const InputBlock& block, const TargetShape& shape) const final;
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const final;

  // The same before rounding, with one for each row of features.
  virtual std::vector<Curve> Curves(Features x, Support support) const = 0;
  virtual std::vector<Curve> CurveDraws(Features row, Index count, Support support) const = 0;
};

// Its scores and evidence are of the standardised target.
template <typename Estimator>
struct FittedAs {
  std::shared_ptr<const Estimator> estimator;
  Report report;

  template <typename Wider>
  operator FittedAs<Wider>() && {  // NOLINT(google-explicit-constructor): as a pointer converts
    return {std::move(estimator), std::move(report)};
  }
};
using FittedEstimator = FittedAs<DensityEstimator>;
using FittedCurves = FittedAs<CurveEstimator>;

}  // namespace gpserve
