#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/api/summary.h"
#include "core/model/model.h"
#include "core/predict/input_space.h"

namespace gpserve {

// What every model does alike, given its answers about rows of features: it explains them, is
// judged by segment, and watches for drift.
class Predictive : public Model {
 public:
  // It leaves the target's name to the model that reads the rows.
  Signature signature() const final;
  absl::StatusOr<Explanation> Explain(const Table& rows, const ExplainQuery& query) const final;
  absl::StatusOr<std::unique_ptr<Evaluator>> Evaluate(const EvaluationQuery& query) const final;
  absl::StatusOr<std::unique_ptr<DriftMonitor>> WatchDrift(
      const std::vector<ColumnSummary>& columns) const final;

  absl::StatusOr<std::vector<Dependence>> DependenceOn(const Column& values) const final;
  absl::StatusOr<std::vector<double>> Counts(const Table& rows, uint64_t first_row) const final {
    return inputs().row_contexts().ReadCounts(rows, first_row);
  }
  absl::StatusOr<std::vector<RowScore>> RowScores(const Table& rows,
                                                  uint64_t first_row) const final;
  absl::StatusOr<Calibrated> Calibrate(const Table& rows) const final;
  // It takes rows that have been read already.
  absl::StatusOr<Table> Read(const Table& rows, uint64_t /*first_row*/) const final { return rows; }

  virtual const InputSpace& inputs() const = 0;
  // Null for a numeric target.
  virtual const Categories* classes() const = 0;
  // For each row: the probability of each class; or else the mean and the standard deviation; or,
  // at a level, that quantile alone.
  virtual Matrix Answers(const InputBlock& block, std::optional<double> level) const = 0;

  // For each row, the two ends of an interval of this mass: of each class's probability in turn, or
  // else of the target.
  virtual Matrix Bands(const InputBlock& block, double mass) const = 0;

  // The stored sample of the training rows, with what the model says of them.
  struct Reference {
    InputBlock rows;
    Vector shares;  // of the weight
    Matrix answers;
    std::vector<Index> background;  // a few that stand for them all
    Vector background_shares;       // under which their mean answer is that of them all
  };
  // It is worked out when it is first wanted.
  const Reference& reference() const;
  // The rows of its background.
  InputBlock Background() const;

 private:
  // Each row's target, or the index of its class; or NaN if it has none.
  virtual absl::StatusOr<std::vector<double>> Targets(const Table& rows,
                                                      uint64_t first_row) const = 0;
  // For each row, all of a RowScore but the scores.
  absl::StatusOr<std::vector<RowScore>> Unscored(const Table& rows, uint64_t first_row) const;
  // Fills in those.
  virtual absl::Status Score(const Table& rows, uint64_t first_row,
                             std::vector<RowScore>& scores) const = 0;
  // Its record is that of the recalibration alone. All the rows have a target.
  virtual absl::StatusOr<Calibrated> Recalibrate(const Table& rows,
                                                 const std::vector<RowScore>& unscored) const = 0;
  // That of all the rows together.
  virtual absl::StatusOr<std::unique_ptr<Evaluator>> EvaluateAll(
      const EvaluationQuery& query) const = 0;

  mutable std::once_flag referenced_;
  mutable Reference reference_;
};

// The index of a class, or an error that names the nearest.
absl::StatusOr<Index> FindClass(const Categories& classes, const std::string& label);

// Replaces the summary's relevance, which is that of the kernels and the trees, by each column's
// share of the loss that the model expects without it. Warns of a column that gives the target
// away.
void MeasureRelevance(const Predictive& model, const TrainingSet& set, Job& job,
                      FitSummary& summary);

}  // namespace gpserve
