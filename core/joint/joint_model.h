#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/joint/chain.h"
#include "core/reading/reading.h"

namespace gpserve {

// A model of several targets, for rows that have been read. Questions that name targets, such as
// events and requirements, can also be put to a chain of one.
class JointModel final : public Model {
 public:
  // `reading` is that of the targets.
  JointModel(Chain chain, Reading reading)
      : chain_(std::move(chain)), reading_(std::move(reading)) {}

  const Chain& chain() const { return chain_; }
  // The columns of the table that any link reads of each row.
  std::vector<std::string> Inputs() const;

  Signature signature() const override;
  absl::StatusOr<Explanation> Explain(const Table& rows, const ExplainQuery& query) const override;
  absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                uint64_t first_row) const override;
  absl::StatusOr<std::vector<RowScore>> RowScores(const Table& rows,
                                                  uint64_t first_row) const override;
  absl::StatusOr<std::vector<double>> Counts(const Table& rows, uint64_t first_row) const override {
    return chain_.front().alone->Counts(rows, first_row);
  }
  absl::StatusOr<Table> Read(const Table& rows, uint64_t /*first_row*/) const override {
    return rows;
  }
  Record Save() const override { return RecordOf("links", chain_); }

  // These three are refused.
  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<Calibrated> Calibrate(const Table& rows) const override;
  absl::StatusOr<std::vector<Dependence>> DependenceOn(const Column& values) const override;

  // In joint_density.cc. The first leaves the query's event to the second.
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<std::vector<double>> EventProbabilities(const Table& rows,
                                                         const DensityQuery& query) const;

  // In joint_judges.cc.
  absl::StatusOr<std::unique_ptr<Evaluator>> Evaluate(const EvaluationQuery& query) const override;
  absl::StatusOr<std::unique_ptr<DriftMonitor>> WatchDrift(
      const std::vector<ColumnSummary>& columns) const override;

  // In joint_suggest.cc.
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override;

 private:
  Chain chain_;
  Reading reading_;
};

}  // namespace gpserve
