#include "client/input/plans.h"

#include <algorithm>

namespace gpserve::client {

bool NamesGroups(const v1::FitOptions& options, const std::string& column) {
  return column == options.group() || std::ranges::count(options.groups(), column) > 0;
}

std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows) {
  std::vector<ColumnPlan> plans;
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() == v1::COLUMN_KIND_IGNORED) continue;
    if (NamesGroups(model.options(), column.name()) && !rows.Has(column.name())) continue;
    const bool text = column.kind() == v1::COLUMN_KIND_CATEGORICAL;
    plans.push_back({column.name(), text ? Packing::kText : Packing::kCompact});
  }
  return plans;
}

ColumnPlan TargetPlan(const v1::ModelInfo& model) {
  const bool text = model.options().task() == v1::TASK_CLASSIFY;
  return {model.target(), text ? Packing::kText : Packing::kCompact};
}

void AllowCategories(const v1::ModelInfo& model, RowReader& rows) {
  for (const v1::ClassInfo& each : model.classes()) rows.AllowCategory(each.label());
  for (const v1::ColumnInfo& column : model.columns()) {
    rows.AllowCategory(column.most_common());
    for (const std::string& category : column.common()) rows.AllowCategory(category);
  }
}

std::vector<std::string> ColumnNames(const v1::ModelInfo& model) {
  std::vector<std::string> names = {model.target()};
  for (const v1::ColumnInfo& column : model.columns()) names.push_back(column.name());
  return names;
}

}  // namespace gpserve::client
