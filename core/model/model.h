#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/api/queries.h"
#include "core/data/record.h"
#include "core/data/table.h"

namespace gpserve {

// Scores any number of rows in constant memory. It must not outlive its model.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // `rows` has the model's predictors and its target.
  virtual absl::Status Add(const Table& rows) = 0;
  // Fails if no row had a target.
  virtual absl::StatusOr<Evaluation> Result() const = 0;
};

// A fitted model. It never changes, so any number of threads may ask it at once. A question that
// does not suit its task is FAILED_PRECONDITION, with the one to ask instead.
class Model {
 public:
  virtual ~Model() = default;

  virtual absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                                   const ClassQuery& query) const = 0;
  virtual absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                           const DensityQuery& query) const = 0;
  virtual absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                                const SuggestQuery& query) const = 0;
  virtual std::unique_ptr<Evaluator> NewEvaluator() const = 0;

  // Everything that LoadModel needs to give the same answers, to the last bit.
  virtual Record Save() const = 0;
};

// Trusts nothing in `record`: one that no fit could have saved is DATA_LOSS. The model takes about
// as much memory as the record's arrays.
absl::StatusOr<std::shared_ptr<const Model>> LoadModel(const Record& record);

}  // namespace gpserve
