#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/api/summary.h"
#include "core/insight/leverage.h"
#include "core/model/model.h"
#include "core/predict/input_space.h"
#include "core/predict/objective.h"

namespace gpserve {

// One row's distribution of its target: of a number, or of the index of a class.
class Univariate {
 public:
  virtual ~Univariate() = default;

  virtual double Quantile(double level) const = 0;
  virtual double LogScore(double y) const = 0;
  // The probabilities of less than y, and of no more than y.
  virtual Interval CdfAround(double y) const = 0;
};

// What every model of one target does alike, given its answers about rows of features: it explains
// them, is judged by segment, and watches for drift.
class Predictive : public Model {
 public:
  // It leaves the target's name to the model that reads the rows.
  Signature signature() const final;
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const final;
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

  // Calls visit(index in the block, distribution) for each row.
  using Visitor = absl::FunctionRef<void(size_t, const Univariate&)>;
  virtual void ForEachUnivariate(const InputBlock& block, Visitor visit) const = 0;
  // Each row's target, or the index of its class; or NaN if it has none.
  virtual absl::StatusOr<std::vector<double>> Targets(const Table& rows,
                                                      uint64_t first_row) const = 0;
  // For each row, all of a RowScore but the scores.
  absl::StatusOr<std::vector<RowScore>> Unscored(const Table& rows, uint64_t first_row) const;

  // Those of the normal score of a block's one row, on what it shares with other rows. `group` is
  // as for a structural model. The inputs must have their information.
  virtual std::vector<Loading> LoadingsOf(const InputBlock& row, double group) const;

  // What guides experiments. A classifier's is about one class, and may have none for learning.
  virtual absl::StatusOr<std::unique_ptr<Objective>> ObjectiveOf(
      Goal goal, const std::string& label) const = 0;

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
  // Fills in the scores.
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
  mutable std::once_flag levered_;
  mutable std::optional<Leverage> leverage_;
};

// Scores all the rows, and those of each value of a column, with evaluators from `factory`. The
// inputs say whether numbers in that column may be cut into ranges.
std::unique_ptr<Evaluator> BySegment(const std::string& by, const InputSpace& inputs,
                                     std::function<std::unique_ptr<Evaluator>()> factory);

// The index of a class, or an error that names the nearest.
absl::StatusOr<Index> FindClass(const Categories& classes, const std::string& label);

// Replaces the summary's relevance, which is that of the kernels and the trees, by each column's
// share of the loss that the model expects without it. Warns of a column that gives the target
// away.
void MeasureRelevance(const Predictive& model, const TrainingSet& set, Job& job,
                      FitSummary& summary);

}  // namespace gpserve
