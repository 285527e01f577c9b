#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/insight/predictive.h"
#include "core/models/density/law.h"

namespace gpserve {

// A model of a numeric target.
class DensityModel final : public Predictive {
 public:
  struct Parts {
    InputSpace inputs;
    std::string target;
    Law law;
    std::shared_ptr<const DensityEstimator> baseline;  // of that law's shape; it takes no features
    // That of a structural model, for the rows in its scope.
    std::optional<Law> structural = {};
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
  bool IsStructural(const Occasion& occasion) const {
    return parts_.structural && parts_.scope.Has(occasion);
  }
  const Law& LawOf(const Occasion& occasion) const {
    return IsStructural(occasion) ? *parts_.structural : parts_.law;
  }

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block, Law::Visitor visit) const;

  // Calls visit(distribution, target, whether that is censored) for each row in turn.
  absl::Status ForEachObserved(
      const Table& rows, size_t first_row,
      absl::FunctionRef<void(const Distribution&, double, bool)> visit) const;

 private:
  absl::StatusOr<std::unique_ptr<Evaluator>> EvaluateAll(
      const EvaluationQuery& query) const override;
  // The regression that guides experiments: its own, or one that is fitted to its sample of the
  // training rows when it is first wanted.
  const Law& Surrogate() const;
  // Without predictors, every row has one density.
  Law Ready() const;

  Parts parts_;
  Law ready_ = Ready();
  mutable std::once_flag surrogate_fitted_;
  mutable std::optional<Law> surrogate_;
};

}  // namespace gpserve
