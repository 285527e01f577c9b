#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/insight/predictive.h"
#include "core/models/density/conditional_distribution.h"
#include "core/predict/recalibration.h"
#include "core/predict/stack.h"

namespace gpserve {

// A model of a numeric target.
class DensityModel final : public Predictive {
 public:
  struct Parts {
    InputSpace inputs;
    std::string target;
    Stack<ConditionalDistribution> stack;
    std::optional<ConditionalDistribution> surrogate =
        {};  // a regression that guides experiments for a density
    std::optional<Recalibration> recalibration = {};
  };
  using SurrogateFit = std::optional<ConditionalDistribution> (*)(const InputSpace&);

  explicit DensityModel(Parts parts) : parts_(std::move(parts)) {}
  // If `fit_surrogate` is not null, the model was stored without a surrogate, and gets one when it
  // is first wanted.
  DensityModel(RecordReader saved, SurrogateFit fit_surrogate);

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                uint64_t first_row) const override;
  Record Save() const override;

  const InputSpace& inputs() const override { return parts_.inputs; }
  const Categories* classes() const override { return nullptr; }
  Matrix Answers(const InputBlock& block, std::optional<double> level) const override;

  Matrix Bands(const InputBlock& block, double mass) const override;

  void ForEachUnivariate(const InputBlock& block, Visitor visit) const override;
  absl::StatusOr<std::vector<double>> Targets(const Table& rows, uint64_t first_row) const override;
  std::vector<Loading> LoadingsOf(const InputBlock& row, double group) const override;
  absl::StatusOr<std::unique_ptr<Objective>> ObjectiveOf(Goal goal,
                                                         const std::string& label) const override;

  const Parts& parts() const { return parts_; }
  // Its GP regression, if it is one; or else null.
  const ConditionalDistribution* GpRegression() const;

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block, ConditionalDistribution::Visitor visit) const;
  // The same, before any recalibration.
  void ForEachAsFitted(const InputBlock& block, ConditionalDistribution::Visitor visit) const;
  // That of a row, if the model has one.
  std::optional<double> ExposureOf(const RowContext& row) const {
    return inputs().row_contexts().exposure.empty() ? std::nullopt : std::optional(row.exposure);
  }

  // Calls visit(distribution, target, whether that is censored) for each row in turn.
  absl::Status ForEachObserved(
      const Table& rows, size_t first_row,
      absl::FunctionRef<void(const Distribution&, double, bool)> visit) const;

 private:
  absl::StatusOr<Calibrated> Recalibrate(const Table& rows,
                                         const std::vector<RowScore>& unscored) const override;
  absl::Status Score(const Table& rows, uint64_t first_row,
                     std::vector<RowScore>& scores) const override;
  absl::StatusOr<std::unique_ptr<Evaluator>> EvaluateAll(
      const EvaluationQuery& query) const override;
  const ConditionalDistribution& Surrogate() const;
  // The rows are all of one kind.
  void ForEachMixture(const InputBlock& run, ConditionalDistribution::Visitor visit) const;

  Parts parts_;
  SurrogateFit fit_surrogate_ = nullptr;
  mutable std::once_flag surrogate_fitted_;
  mutable std::optional<ConditionalDistribution> late_surrogate_;
};

}  // namespace gpserve
