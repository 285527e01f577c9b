#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/api/queries.h"
#include "core/api/summary.h"
#include "core/data/record.h"
#include "core/data/table.h"

namespace gpserve {

// Scores any number of rows in bounded memory. It must not outlive its model.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // `rows` has the model's predictors and its target.
  virtual absl::Status Add(const Table& rows) = 0;
  // Fails if no row had a target.
  virtual absl::StatusOr<Evaluation> Result() const = 0;
};

// Compares any number of rows with a model's training table, in constant memory. It must not
// outlive its model.
class DriftMonitor {
 public:
  virtual ~DriftMonitor() = default;

  // `rows` has the model's predictors.
  virtual absl::Status Add(const Table& rows) = 0;

  virtual absl::StatusOr<DriftReport> Result() const = 0;
};

// What LoadModel needs to make a corrected model, and what the correction is.
struct Calibrated {
  Record record;
  CalibrationSummary summary;
};

// The names by which a model is asked, and in which it answers.
struct Signature {
  std::string target;
  std::vector<std::string> classes;  // none for a numeric target
  std::vector<std::string> predictors;
  // If there are several, each alone. `target` then lists them, and there are no `classes`.
  std::vector<Signature> targets = {};
  bool has_joint_samples = false;  // over rows, which models of earlier releases lack
};

// A fitted model. It never changes, so any number of threads may ask it at once. A question that
// does not suit its task is FAILED_PRECONDITION, with the one to ask instead.
class Model {
 public:
  virtual ~Model() = default;

  virtual Signature signature() const = 0;

  virtual absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                                   const ClassQuery& query) const = 0;
  virtual absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                           const DensityQuery& query) const = 0;
  virtual absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                                const SuggestQuery& query) const = 0;
  virtual absl::StatusOr<Explanation> Explain(const Table& rows,
                                              const ExplainQuery& query) const = 0;
  // Each row's log p(y|x), or NaN if it has no target. Errors count rows from `first_row`.
  virtual absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                        uint64_t first_row) const = 0;
  // All the scores of each row, which takes longer.
  virtual absl::StatusOr<std::vector<RowScore>> RowScores(const Table& rows,
                                                          uint64_t first_row) const = 0;

  // Corrects the level and the spread of its answers on rows that have the target, without a refit.
  virtual absl::StatusOr<Calibrated> Calibrate(const Table& rows) const = 0;

  // How many observations each row stands for: its count, if the model was fitted with counts and
  // the rows have them, and else 1.
  virtual absl::StatusOr<std::vector<double>> Counts(const Table& rows,
                                                     uint64_t first_row) const = 0;

  virtual absl::StatusOr<std::unique_ptr<Evaluator>> Evaluate(
      const EvaluationQuery& query) const = 0;
  std::unique_ptr<Evaluator> NewEvaluator() const { return *Evaluate({}); }
  // `columns` is the summary's, whose relevance says how much each shift matters.
  virtual absl::StatusOr<std::unique_ptr<DriftMonitor>> WatchDrift(
      const std::vector<ColumnSummary>& columns) const = 0;

  // For a classifier, one for each class; and else one. `values` is named for a predictor.
  virtual absl::StatusOr<std::vector<Dependence>> DependenceOn(const Column& values) const = 0;

  // The rows as the model reads them: money, dates and the like as numbers, marks of censoring as 0
  // or 1, and classes as they are labelled. Errors count rows from `first_row`.
  virtual absl::StatusOr<Table> Read(const Table& rows, uint64_t first_row) const = 0;

  // Everything that LoadModel needs to give the same answers, to the last bit.
  virtual Record Save() const = 0;
};

// Scores two models of one target on the same rows, but for a last one of sums. It must not outlive
// them.
class Comparison {
 public:
  Comparison(const Model& first, const Model& second);
  ~Comparison();

  absl::Status Add(const Table& rows);
  // Fails with fewer than two rows that have a target.
  absl::StatusOr<Difference> Result() const;

 private:
  struct Tallies;

  const Model& first_;
  const Model& second_;
  size_t seen_ = 0;
  std::unique_ptr<Tallies> tallies_;
};

// Adds up a model's joint samples over any number of rows. It must not outlive its model.
class Totals {
 public:
  Totals(const Model& model, TotalQuery query);
  ~Totals();

  // After a failure, the totals are of no use.
  absl::Status Add(const Table& rows);
  // Fails if there were no rows.
  absl::StatusOr<TotalAnswer> Result() const;

 private:
  class Sums;

  std::unique_ptr<Sums> sums_;
};

// About what LoadModel would take. It is quick, and any record will do.
LoadingCost CostOfLoading(const Record& record);

// Trusts nothing in `record`: one that no fit could have saved is DATA_LOSS.
absl::StatusOr<std::shared_ptr<const Model>> LoadModel(const Record& record);

}  // namespace gpserve
