#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/sample.h"
#include "core/distribution/distribution.h"
#include "core/model/model.h"
#include "core/models/classifier/classifier.h"
#include "core/predict/density_estimator.h"
#include "core/train/recipe.h"

namespace gpserve {

// A model of a numeric target. If the target has point masses, a classifier shares each row's
// probability between them and the rest, and the estimator describes the rest.
class DensityModel final : public Model {
 public:
  struct Parts {
    InputSpace inputs;
    std::string target;
    TargetShape shape;
    std::optional<Classifier> shares;
    std::shared_ptr<const DensityEstimator> estimator;
    std::shared_ptr<const DensityEstimator> baseline;  // takes no features
  };

  explicit DensityModel(Parts parts);
  explicit DensityModel(RecordReader saved);

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override;
  std::unique_ptr<Evaluator> NewEvaluator() const override;
  Record Save() const override;

  const Parts& parts() const { return parts_; }

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block,
                  absl::FunctionRef<void(size_t, const Distribution&)> visit) const;

 private:
  Parts parts_;
  std::shared_ptr<const Continuous> plain_;  // without predictors, every row has this density
};

struct FittedDensity {
  TargetShape shape;
  std::optional<Classifier> shares;
  std::shared_ptr<const DensityEstimator> estimator;
  std::shared_ptr<const DensityEstimator> baseline;
  Report report;           // in the target's own units
  Vector baseline_scores;  // held out, of the first rows

  // The log score of each row's target.
  Vector Scores(const TrainingSet& rows) const;
  // From now on it ignores the predictors.
  void GiveWayToBaseline();
};

// An estimator that takes no features, as one that takes any and ignores them.
std::shared_ptr<const DensityEstimator> IgnoringFeatures(
    std::shared_ptr<const DensityEstimator> baseline);

// The rounding and the point masses that the set's targets show, if the task has any.
TargetShape ShapeOf(const TrainingSet& set, const FitOptions& options);
FittedDensity FitDensity(const TrainingSet& set, const TargetShape& shape, FitContext context);

}  // namespace gpserve
