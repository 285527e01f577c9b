#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/insight/predictive.h"
#include "core/models/density/conditional_distribution.h"

namespace gpserve {

// A model of a numeric target.
class DensityModel final : public Predictive {
 public:
  struct Parts {
    InputSpace inputs;
    std::string target;
    ConditionalDistribution conditional;
    std::shared_ptr<const DensityEstimator>
        baseline;  // of that distribution's shape; it takes no features
    // That of a structural model, for the rows in its scope.
    std::optional<ConditionalDistribution> structural = {};
    Scope scope = {};
  };

  explicit DensityModel(Parts parts) : parts_(std::move(parts)) {}
  explicit DensityModel(RecordReader saved);

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override;
  absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                uint64_t first_row) const override;
  Record Save() const override;

  const InputSpace& inputs() const override { return parts_.inputs; }
  const Categories* classes() const override { return nullptr; }
  Matrix Answers(const InputBlock& block, std::optional<double> level) const override;

  Matrix Bands(const InputBlock& block, double mass) const override;

  const Parts& parts() const { return parts_; }
  bool IsStructural(const RowContext& row_context) const {
    return parts_.structural && parts_.scope.Has(row_context);
  }
  const ConditionalDistribution& LawOf(const RowContext& row_context) const {
    return IsStructural(row_context) ? *parts_.structural : parts_.conditional;
  }

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block, ConditionalDistribution::Visitor visit) const;

  // Calls visit(distribution, target, whether that is censored) for each row in turn.
  absl::Status ForEachObserved(
      const Table& rows, size_t first_row,
      absl::FunctionRef<void(const Distribution&, double, bool)> visit) const;

 private:
  absl::StatusOr<std::unique_ptr<Evaluator>> EvaluateAll(
      const EvaluationQuery& query) const override;
  // The regression that guides experiments: its own, or one that is fitted to its sample of the
  // training rows when it is first wanted.
  const ConditionalDistribution& Surrogate() const;
  // Without predictors, every row has one density.
  ConditionalDistribution Ready() const;

  Parts parts_;
  ConditionalDistribution ready_ = Ready();
  mutable std::once_flag surrogate_fitted_;
  mutable std::optional<ConditionalDistribution> surrogate_;
};

}  // namespace gpserve
