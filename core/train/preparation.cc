#include "core/train/preparation.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "core/train/recipe.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 4096;

absl::Status CheckNamedColumns(const Table& table, std::string_view target,
                               const FitOptions& options) {
  std::vector<std::string> names = options.ignore;
  names.insert(names.end(), options.categorical.begin(), options.categorical.end());
  for (const auto& [name, period] : options.periodic) {
    if (std::ranges::count(options.categorical, name) > 0) {
      return ColumnError(name, "it is declared both periodic and categorical; choose one");
    }
    names.push_back(name);
  }
  if (!options.weight.empty()) names.push_back(options.weight);
  for (const std::string& name : names) {
    GPSERVE_RETURN_IF_ERROR(table.Find(name).status());
    if (name == target) {
      return ColumnError(name,
                         "it is the target, so it cannot be ignored, categorical, periodic or "
                         "the weight; to predict it as classes, state the task classify");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMemory(double bytes, size_t limit) {
  if (limit == 0 || bytes <= static_cast<double>(limit)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "this fit needs about %.0f MiB of memory, over the limit of %d MiB; use fewer rows, columns "
      "or anchors",
      bytes / (1 << 20), limit >> 20U));
}

// Why a column is not a predictor, or nothing if it is one.
std::string_view ReasonToSkip(const Column& column, const FitOptions& options) {
  if (column.name == options.weight && !options.weight.empty()) return "it holds the weights";
  return std::ranges::count(options.ignore, column.name) > 0 ? "the request ignores it" : "";
}

absl::StatusOr<std::vector<bool>> RowsWithWeight(const Table& table, const Column* weight) {
  std::vector<bool> keep(table.rows(), true);
  if (weight == nullptr) return keep;
  GPSERVE_ASSIGN_OR_RETURN(const Numbers weights, Numbers::Of(*weight));
  for (size_t row = 0; row < keep.size(); ++row) keep[row] = weights.values()[row] != 0;
  return keep;
}

absl::Status LearnEncoder(const Table& table, const Column* target, Job& job, Prepared& prepared) {
  FitSummary& summary = prepared.summary;
  const bool any_categories = !summary.options.categorical.empty() ||
                              std::ranges::any_of(table.columns(), [&](const Column& column) {
                                return column.is_text() && &column != target;
                              });
  const Responses responses =
      any_categories ? prepared.target.ResponsesOf(prepared.rows) : Responses();
  for (const Column& column : table.columns()) {
    if (&column == target) continue;
    job.Checkpoint();
    if (const std::string_view reason = ReasonToSkip(column, summary.options); !reason.empty()) {
      summary.columns.push_back({.name = column.name, .note = std::string(reason)});
      continue;
    }
    GPSERVE_ASSIGN_OR_RETURN(
        summary.columns.emplace_back(),
        prepared.encoder.Learn(column, prepared.rows, responses, summary.options));
  }
  return absl::OkStatus();
}

absl::Status Encode(const Table& table, Job& job, Prepared& prepared) {
  const Encoder& encoder = prepared.encoder;
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, encoder.Read(table, 0));
  TrainingSet& set = prepared.set;
  set = {FloatMatrix(std::ssize(prepared.rows.index), encoder.width()),
         ToVector(prepared.rows.weights), encoder.column_of_feature()};
  if (encoder.width() == 0) return absl::OkStatus();
  ForBlocks(job, set.rows(), kBlock, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      encoder.WriteForTraining(cells, prepared.rows, static_cast<size_t>(i), SpanOf(set.x.row(i)));
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Prepared> Prepare(const Table& table, std::string_view target_name,
                                 const FitOptions& options, size_t memory_bytes, Job& job) {
  GPSERVE_RETURN_IF_ERROR(CheckValues(options));
  if (target_name.empty())
    return absl::InvalidArgumentError("name the target: the column to predict");
  if (table.rows() == 0)
    return absl::InvalidArgumentError("the table has no rows; send some to learn from");
  GPSERVE_ASSIGN_OR_RETURN(const Column* target, table.Find(target_name));
  GPSERVE_RETURN_IF_ERROR(CheckNamedColumns(table, target_name, options));
  const Column* weight = options.weight.empty() ? nullptr : *table.Find(options.weight);

  Prepared prepared;
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<bool> keep, RowsWithWeight(table, weight));
  GPSERVE_ASSIGN_OR_RETURN(prepared.target, Target::Read(*target, options, keep));
  std::vector<const Column*> predictors;
  for (const Column& column : table.columns()) {
    if (&column != target && ReasonToSkip(column, options).empty()) predictors.push_back(&column);
  }
  GPSERVE_ASSIGN_OR_RETURN(
      prepared.rows, ChooseTrainingRows(predictors, prepared.target.values, weight, options.seed));

  FitSummary& summary = prepared.summary;
  summary.target = target_name;
  summary.task_reason = prepared.target.reason;
  summary.rows = prepared.rows.used;
  summary.dropped_rows = prepared.rows.dropped;
  summary.options = options;
  summary.options.task = prepared.target.task;
  summary.options.inputs = ChooseInputs(summary.options, prepared.rows.size());
  GPSERVE_RETURN_IF_ERROR(LearnEncoder(table, target, job, prepared));

  const size_t classes = prepared.target.labels ? prepared.target.labels->size() : 0;
  const TableShape shape{std::ssize(prepared.rows.index),
                         static_cast<Index>(prepared.encoder.width()), static_cast<Index>(classes)};
  GPSERVE_ASSIGN_OR_RETURN(summary.options, ChooseMethod(summary.options, shape));
  GPSERVE_RETURN_IF_ERROR(CheckMemory(BytesNeeded(shape, summary.options), memory_bytes));
  GPSERVE_RETURN_IF_ERROR(Encode(table, job, prepared));
  return prepared;
}

}  // namespace gpserve
