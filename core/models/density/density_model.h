#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/distribution/distribution.h"
#include "core/model/model.h"
#include "core/models/classifier/classifier.h"
#include "core/predict/density_estimator.h"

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
  absl::StatusOr<DensityAnswer> Answer(const Table& rows, const DensityQuery& query) const;

  Parts parts_;
  std::shared_ptr<const Continuous> plain_;  // without predictors, every row has this density
};

}  // namespace gpserve
