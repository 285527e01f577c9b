#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/commands/commands.h"
#include "files/answers.h"

namespace gpserve::client {

// Returns `call()`. If the server blames one row, the failure gains that row's line in the file.
template <typename Call>
auto Locating(const RowReader& reader, const std::vector<size_t>& lines, size_t first_row,
              const Call& call) {
  try {
    return call();
  } catch (const CallFailure& failure) {
    if (failure.row <= first_row || failure.row > first_row + lines.size()) throw;
    throw Failure("{}: {}", reader.Place(lines[failure.row - first_row - 1]), failure.what());
  }
}

// A model, and the rows that a command asks it about. One version answers for all of them.
class Inquiry {
 public:
  Inquiry(const Endpoint& endpoint, const Question& question);

  const Connection& connection() const { return connection_; }
  const v1::ModelInfo& model() const { return model_; }
  const RowReader& reader() const { return reader_; }
  v1::BadRows bad_rows() const { return bad_rows_; }
  bool is_classifier() const { return model_.options().task() == v1::TASK_CLASSIFY; }
  bool has_target() const { return HasObservedTarget({}, model_, reader_); }

  // The predictors; then, if the target is wanted, any marks of censoring and the target.
  std::vector<ColumnPlan> Plans(const v1::ModelInfo& model, bool with_target) const;
  // Batches hold those, and then the columns to keep.
  BatchReader Batches(bool with_target);
  // For a verdict on all the rows: Plans, and the model's column of counts if the rows have it.
  std::vector<ColumnPlan> PlansWithCounts(const v1::ModelInfo& model, bool with_target) const;

  // Takes the columns to keep off the end of a batch.
  Sheet TakeKept(Batch& batch) const;

  // A request for one batch, after TakeKept. It takes the batch's table. A density is asked at its
  // targets, if the batch has them.
  v1::PredictProbaRequest Request(v1::PredictProbaRequest asked, Batch& batch) const;
  v1::ConditionalDensityRequest Request(v1::ConditionalDensityRequest asked, Batch& batch) const;

  v1::ExplainRequest Request(v1::ExplainRequest asked, Batch& batch) const;

  // Streams all the rows, each batch in a copy of `asked`. Of two plans for a column, the first
  // counts.
  template <typename Message>
  auto Upload(const Message& asked, std::vector<ColumnPlan> plans) {
    std::set<std::string> names;
    std::erase_if(plans, [&](const ColumnPlan& plan) { return !names.insert(plan.name).second; });
    BatchReader batches(reader_, plans, notation_);
    std::vector<size_t> lines;
    const Producer<Message> next = [&](Message& message) {
      std::optional<Batch> batch = batches.Next();
      if (!batch) return false;
      lines.insert(lines.end(), batch->lines.begin(), batch->lines.end());
      message = asked;
      *message.mutable_chunk() = std::move(batch->table);
      return true;
    };
    return Locating(reader_, lines, 0, [&] { return connection_.Upload(next); });
  }

  // Scores the model on all the rows.
  v1::EvaluateResponse Evaluate(const v1::EvaluateOptions& options = {});
  // The same, and the server records the scores.
  v1::MonitorResponse Monitor(const v1::EvaluateOptions& options);

 private:
  template <typename Message>
  auto Score(const v1::EvaluateOptions& options);

  Connection connection_;
  v1::ModelInfo model_;
  RowReader reader_;
  std::vector<std::string> keep_;
  v1::Notation notation_;
  v1::BadRows bad_rows_;
};

}  // namespace gpserve::client
