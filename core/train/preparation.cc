#include "core/train/preparation.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "core/train/failures.h"
#include "core/train/recipe.h"

namespace gpserve {
namespace {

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
  if (!options.count.empty()) names.push_back(options.count);
  for (const std::string& name : names) {
    GPSERVE_RETURN_IF_ERROR(table.Find(name).status());
    if (name == target) {
      return ColumnError(
          name,
          "it is the target, so it cannot be ignored, categorical, periodic, "
          "the weight or the count; to predict it as classes, state the task classify");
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
  if (column.name == options.count && !options.count.empty()) return "it holds the counts";
  return std::ranges::count(options.ignore, column.name) > 0 ? "the request ignores it" : "";
}

absl::StatusOr<std::vector<bool>> RowsWithWeight(const Table& table, const FitOptions& options) {
  std::vector<bool> keep(table.rows(), true);
  for (const std::string& name : {options.weight, options.count}) {
    if (name.empty()) continue;
    GPSERVE_ASSIGN_OR_RETURN(const Numbers amounts, Numbers::Of(**table.Find(name)));
    for (size_t row = 0; row < keep.size(); ++row)
      keep[row] = keep[row] && amounts.values()[row] != 0;
  }
  return keep;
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

  Prepared prepared;
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<bool> keep, RowsWithWeight(table, options));
  GPSERVE_ASSIGN_OR_RETURN(prepared.target, Target::Read(*target, options, keep));
  FitSummary& summary = prepared.summary;
  Columns predictors;
  for (const Column& column : table.columns()) {
    if (&column == target) continue;
    summary.columns.push_back(
        {.name = column.name, .note = std::string(ReasonToSkip(column, options))});
    if (summary.columns.back().note.empty()) predictors.push_back(&column);
  }
  GPSERVE_ASSIGN_OR_RETURN(prepared.rows,
                           ChooseTrainingRows(table, predictors, prepared.target.values, options));
  summary.copied_rows = prepared.rows.copies;
  summary.target = target_name;
  summary.task_reason = prepared.target.reason;
  summary.rows = prepared.rows.used;
  summary.dropped_rows = prepared.rows.dropped;
  summary.options = options;
  summary.options.task = prepared.target.task;
  summary.options.inputs = ChooseInputs(summary.options, prepared.rows.size());
  GPSERVE_ASSIGN_OR_RETURN(ManyLevels many, LearnEncodings(predictors, job, prepared));

  // A column with many levels has some indicators and some effects.
  const TableShape most{std::ssize(prepared.rows.index),
                        static_cast<Index>(prepared.encoder.width() + (25 * many.levels.size())),
                        prepared.classes()};
  GPSERVE_RETURN_IF_ERROR(CheckMemory(BytesNeeded(most, summary.options), memory_bytes));
  GPSERVE_RETURN_IF_ERROR(MakeFeatures(table, std::move(many), job, prepared));
  if (prepared.target.task == Task::kRegress) TameFailures(prepared);
  GPSERVE_ASSIGN_OR_RETURN(
      summary.options,
      ChooseMethod(summary.options, TableShape::Of(prepared.set, prepared.classes())));
  return prepared;
}

}  // namespace gpserve
