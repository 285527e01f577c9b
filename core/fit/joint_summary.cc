#include "core/fit/joint_summary.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

// Every summary starts with the same predictors, in the same order. One is used if any model uses
// it.
std::vector<ColumnSummary> JointColumns(const std::vector<FitSummary>& alone,
                                        const std::vector<FitSummary>& conditionals) {
  std::vector<ColumnSummary> columns = alone.front().columns;
  for (const auto* summaries : {&alone, &conditionals}) {
    for (const FitSummary& each : *summaries) {
      for (size_t k = 0; ColumnSummary & column : columns) {
        const ColumnSummary& own = each.columns[k++];
        if (column.kind == ColumnKind::kIgnored && own.kind != ColumnKind::kIgnored) column = own;
      }
    }
  }
  double total = 0;
  for (size_t k = 0; k < columns.size(); ++k) {
    columns[k].relevance = 0;
    for (const FitSummary& each : alone) columns[k].relevance += each.columns[k].relevance;
    total += columns[k].relevance;
  }
  for (ColumnSummary& column : columns) column.relevance /= total > 0 ? total : 1;
  return columns;
}

// One that all the targets have is given once.
std::vector<std::string> JointWarnings(const std::vector<FitSummary>& alone) {
  std::vector<std::string> warnings;
  for (const FitSummary& own : alone) {
    for (const std::string& warning : own.warnings) {
      const auto has_it = [&](const FitSummary& each) {
        return std::ranges::count(each.warnings, warning) > 0;
      };
      if (!std::ranges::all_of(alone, has_it)) {
        warnings.push_back("for " + Quoted(own.target) + ": " + warning);
      } else if (&own == &alone.front()) {
        warnings.push_back(warning);
      }
    }
  }
  return warnings;
}

}  // namespace

FitSummary JointSummary(const JointTable& table, std::vector<FitSummary> alone,
                        std::vector<FitSummary> conditionals, double gain) {
  const auto is_target = [&](const std::string& name) {
    return std::ranges::count(table.targets, name) > 0;
  };
  for (auto* summaries : {&alone, &conditionals}) {
    for (FitSummary& each : *summaries) {
      std::erase_if(each.columns,
                    [&](const ColumnSummary& column) { return is_target(column.name); });
      std::erase_if(each.options.ignore, is_target);
    }
  }
  const FitSummary& first = alone.front();
  FitSummary joint;
  joint.target = absl::StrJoin(table.targets, ", ");
  joint.task_reason = "there are several targets";
  joint.options = table.options.front();
  joint.options.task = Task::kDensity;
  std::erase_if(joint.options.ignore, is_target);
  joint.time_column = first.time_column;
  joint.groups = first.groups;
  joint.group_columns = first.group_columns;
  joint.columns = JointColumns(alone, conditionals);
  joint.warnings = JointWarnings(alone);
  joint.dropped_rows = first.dropped_rows;
  joint.held_out_loss = -gain;
  for (const FitSummary& each : alone) {
    joint.rows = std::max(joint.rows, each.rows);
    joint.dropped_rows = std::min(joint.dropped_rows, each.dropped_rows);
    joint.held_out_loss += each.held_out_loss;
    joint.baseline_loss += each.baseline_loss;
  }
  joint.targets = std::move(alone);
  return joint;
}

}  // namespace gpserve
