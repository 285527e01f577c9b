#include "core/data/target.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

constexpr const char* kTwoValues = "the target has only two values";

// Counts no further than three.
size_t DistinctValues(const std::vector<double>& values, const std::vector<bool>& keep) {
  std::set<double> seen;
  for (size_t row = 0; row < values.size() && seen.size() < 3; ++row) {
    if (keep[row] && !std::isnan(values[row])) seen.insert(values[row]);
  }
  return seen.size();
}

absl::Status CheckRange(const Column& column, const std::vector<double>& values,
                        const FitOptions& options) {
  for (size_t row = 0; row < values.size(); ++row) {
    const double y = values[row];
    if (y < options.lower_bound.value_or(-INFINITY) || y > options.upper_bound.value_or(INFINITY)) {
      return CellError(
          column.name, row,
          FormatNumber(y) + " is outside the stated bounds; correct it, or widen them");
    }
    if (y < 0 && !options.exposure.empty())
      return CellError(
          column.name, row,
          FormatNumber(y) +
              " is negative, and a target with an exposure is a count or an amount; correct it");
    if (options.base == Base::kUniform && options.base_location && options.base_scale > 0 &&
        std::abs(y - *options.base_location) > options.base_scale) {
      return CellError(column.name, row,
                       FormatNumber(y) + " is outside the uniform base; widen the base's scale");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Target> Target::Read(const Column& column, const FitOptions& options,
                                    const std::vector<bool>& keep) {
  Target target{
      .task = options.task, .reason = "the request stated it", .values = {}, .labels = {}};
  if (target.task == Task::kAuto && !(options.exposure.empty() && options.censored.empty())) {
    target.task = Task::kDensity;
    target.reason =
        options.exposure.empty() ? "the target is censored" : "the target has an exposure";
  }
  if (target.task == Task::kAuto && column.is_text()) {
    target.task = Task::kClassify;
    const auto is_word = [](const std::string& cell) {
      return !cell.empty() && !ParseNumber(cell);
    };
    target.reason = std::ranges::any_of(column.text, is_word) ? "the target is text" : kTwoValues;
  }
  if (target.task != Task::kClassify || !column.is_text()) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(column));
    target.values = numbers.values();
  }
  if (target.task == Task::kAuto) {
    const bool two = DistinctValues(target.values, keep) == 2;
    target.task = two ? Task::kClassify : Task::kDensity;
    target.reason =
        two ? kTwoValues
            : "the target is numeric; if its numbers are labels, state the task classify";
  }
  if (target.task == Task::kClassify) {
    target.labels = Categories::Learn(column, keep);
    GPSERVE_RETURN_IF_ERROR(CheckLimit("classes in column " + Quoted(column.name),
                                       target.labels->size(), limits::kClasses));
    target.values = target.labels->Codes(column);
  }

  const size_t distinct = DistinctValues(target.values, keep);
  if (distinct == 0)
    return ColumnError(column.name, "no row has a target; send rows that have one");
  if (distinct == 1) {
    return ColumnError(column.name,
                       target.labels
                           ? "every row has the same class; send rows of two or more classes"
                           : "the target is constant; send rows with different values");
  }
  if (!target.labels) GPSERVE_RETURN_IF_ERROR(CheckRange(column, target.values, options));
  return target;
}

}  // namespace gpserve
