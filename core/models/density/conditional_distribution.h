#pragma once

#include <memory>
#include <optional>

#include "core/models/classifier/classifier.h"
#include "core/models/density/heaps.h"
#include "core/models/density/mean_correction.h"
#include "core/predict/density_estimator.h"
#include "core/predict/extrapolation.h"
#include "core/predict/forecast_correction.h"
#include "core/predict/recalibration.h"

namespace gpserve {

// From rows to the distributions of their targets. If the target has point masses, a classifier
// shares each row's probability between them and the rest, and the estimator describes the rest.
struct ConditionalDistribution {
  // The distribution is then of the target over its exposure, and takes the log of that exposure as
  // one more feature. Each distribution is scaled to the mean that it would have at the usual
  // exposure, so that the target's mean is proportional whatever else the exposure changes.
  struct Rate {
    double usual_exposure = 1;
    double factor = 1;  // on every mean

    Record Save() const { return RecordOf("usual_exposure", usual_exposure, "factor", factor); }
    float FeatureOf(const RowContext& row_context) const {
      return static_cast<float>(std::log(row_context.exposure / usual_exposure));
    }
  };
  using Visitor = absl::FunctionRef<void(size_t, const Distribution&)>;

  static ConditionalDistribution Load(RecordReader saved, Index dimensions);
  Record Save() const;

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block, Visitor visit) const;
  // The log score of each row's target.
  Vector Scores(const InputBlock& block, const Vector& targets) const;
  // Those of later rows, in a column for each further widening.
  Matrix ScoresIfWidened(const InputBlock& block, const Vector& targets,
                         std::span<const double> widenings) const;

  // Fits the series of its errors on the rows that it has learned.
  void FollowErrors(const TrainingSet& set, Job& job);

  // For the block of one row: `count` densities of the rest from the posterior, for each way of
  // filling its gaps; and the ends of a central interval of each mass's probability.
  Densities Draws(const InputBlock& row, Index count) const;
  Matrix BandOfMasses(const InputBlock& row, double mass) const;

  TargetShape shape;
  std::optional<Classifier> shares;
  std::shared_ptr<const DensityEstimator> estimator;
  std::optional<Rate> rate = {};
  MeanCorrection correction = {};
  Extrapolation extrapolation = {};
  ForecastCorrection forecast = {};
  Heaps heaps = {};  // the masses whose probabilities come from the estimator

 private:
  InputBlock WithRate(InputBlock block) const;
  void ForEachAtEdge(const InputBlock& block, Visitor visit) const;
  // What a row's distribution at the edge of the data needs, to be that of the row itself.
  std::optional<TargetMap> MapBeyond(const InputBlock& block, size_t row,
                                     const Distribution& at_edge) const;
  void ForEachAsFitted(const InputBlock& block, Visitor visit) const;
};

// An estimator that takes no features, as one that takes any and ignores them.
std::shared_ptr<const DensityEstimator> IgnoringFeatures(
    std::shared_ptr<const DensityEstimator> baseline, const TargetShape& shape);

}  // namespace gpserve
