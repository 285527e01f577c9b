#include "files/plans.h"

#include <algorithm>

#include "core/text/spelling.h"
#include "files/decimal_mark.h"

namespace gpserve::files {
namespace {

void ResolveColumnNames(const RowReader& reader, v1::FitOptions& options) {
  for (auto* names : {options.mutable_ignore(), options.mutable_categorical(),
                      options.mutable_text(), options.mutable_groups()}) {
    const std::vector<std::string> resolved = reader.Resolve({names->begin(), names->end()});
    names->Assign(resolved.begin(), resolved.end());
  }
  // A server that predates `groups` still knows `group`.
  if (options.groups_size() == 1) {
    options.set_group(options.groups(0));
    options.clear_groups();
  }
}

// Every column that has a name. Labels and categories go as they were written.
std::vector<ColumnPlan> PlansForFit(const RowReader& reader,
                                    const std::vector<std::string>& targets,
                                    const v1::FitOptions& options, const v1::ModelInfo& earlier) {
  const bool may_keep_na = !earlier.notation().not_na().empty();
  std::vector<Packing> packings(reader.header().size(),
                                may_keep_na ? Packing::kExact : Packing::kCompact);
  const auto set = [&](const std::string& name, Packing packing) {
    if (reader.Has(name)) packings[reader.IndexOf(name)] = packing;
  };
  for (const std::string& name : options.ignore()) set(name, Packing::kNothing);
  for (const std::string& name : options.categorical()) set(name, Packing::kText);
  for (const std::string& name : options.text()) set(name, Packing::kText);
  for (const std::string& name : {options.weight(), options.count()}) set(name, Packing::kCompact);
  for (const std::string& name : options.groups()) set(name, Packing::kText);
  set(options.group(), Packing::kText);
  for (const std::string& target : targets) packings[reader.IndexOf(target)] = Packing::kExact;
  return NamedColumns(reader, packings);
}

}  // namespace

std::vector<const v1::ModelInfo*> TargetsOf(const v1::ModelInfo& model) {
  std::vector<const v1::ModelInfo*> targets;
  for (const v1::ModelInfo& each : model.targets()) targets.push_back(&each);
  if (targets.empty()) targets.push_back(&model);
  return targets;
}

std::vector<std::string> TargetsOf(const v1::FitRequest& request) {
  std::vector<std::string> names(request.targets().begin(), request.targets().end());
  if (!request.target().empty()) names.insert(names.begin(), request.target());
  return names;
}

std::vector<std::string> TargetsOf(const v1::FitRequest& request, const v1::ModelInfo& like) {
  std::vector<std::string> names = TargetsOf(request);
  if (!names.empty()) return names;
  for (const v1::ModelInfo* each : TargetsOf(like)) names.push_back(each->target());
  return names;
}

bool IsGiven(const std::string& target,
             const google::protobuf::RepeatedPtrField<std::string>& given) {
  return std::ranges::count(given, Folded(target), Folded) > 0;
}

bool HasObservedTarget(const v1::ConditionalDensityRequest& request, const v1::ModelInfo& model,
                       const RowReader& rows) {
  return std::ranges::any_of(TargetsOf(model), [&](const v1::ModelInfo* each) {
    return rows.Has(each->target()) && !IsGiven(each->target(), request.given());
  });
}

std::vector<ColumnPlan> NamedColumns(const RowReader& reader,
                                     const std::vector<Packing>& packings) {
  std::vector<ColumnPlan> plans;
  for (size_t index = 0; const std::string& name : reader.header()) {
    if (!name.empty()) plans.push_back({name, packings[index]});
    ++index;
  }
  return plans;
}

v1::BadRows BadRowsOfFit(const v1::FitOptions& stated, const v1::ModelInfo& like) {
  return stated.bad_rows() != v1::BAD_ROWS_UNSPECIFIED ? stated.bad_rows()
                                                       : like.stated_options().bad_rows();
}

BatchReader BatchesForFit(RowReader& reader, const std::vector<std::string>& targets,
                          v1::FitOptions& stated, const v1::ModelInfo& like,
                          v1::Notation notation) {
  ResolveColumnNames(reader, stated);
  v1::FitOptions options = like.stated_options();
  options.MergeFrom(stated);
  if (notation.decimal_mark().empty() && like.notation().decimal_mark().empty())
    notation.set_decimal_mark(DecimalMarkOf(reader));
  return {reader, PlansForFit(reader, targets, options, like), notation};
}

BatchReader BatchesForUpdate(RowReader& reader, const v1::ModelInfo& model,
                             const v1::Notation& notation) {
  v1::FitOptions options = model.stated_options();
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.categories() > 0 || HoldsWords(column)) options.add_categorical(column.name());
  }
  return {reader, PlansForFit(reader, TargetsOf({}, model), options, model), notation};
}

bool HoldsWords(const v1::ColumnInfo& column) {
  return column.kind() == v1::COLUMN_KIND_CATEGORICAL || column.kind() == v1::COLUMN_KIND_TEXT;
}

bool NamesGroups(const v1::FitOptions& options, const std::string& column) {
  return column == options.group() || std::ranges::count(options.groups(), column) > 0;
}

std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows) {
  std::vector<ColumnPlan> plans;
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() == v1::COLUMN_KIND_IGNORED) continue;
    if (NamesGroups(model.options(), column.name()) && !rows.Has(column.name())) continue;
    plans.push_back({column.name(), HoldsWords(column) ? Packing::kText : Packing::kCompact});
  }
  return plans;
}

std::vector<ColumnPlan> TargetPlans(const v1::ModelInfo& model, const RowReader& rows) {
  std::vector<ColumnPlan> plans;
  for (const v1::ModelInfo* each : TargetsOf(model)) {
    if (each != &model && !rows.Has(each->target())) continue;
    const bool text = each->options().task() == v1::TASK_CLASSIFY;
    plans.push_back({each->target(), text ? Packing::kText : Packing::kCompact});
  }
  return plans;
}

void AllowCategories(const v1::ModelInfo& model, RowReader& rows) {
  for (const v1::ModelInfo* target : TargetsOf(model)) {
    for (const v1::ClassInfo& each : target->classes()) rows.AllowCategory(each.label());
  }
  for (const v1::ColumnInfo& column : model.columns()) {
    rows.AllowCategory(column.most_common());
    for (const std::string& category : column.common()) rows.AllowCategory(category);
  }
}

std::vector<std::string> ColumnNames(const v1::ModelInfo& model) {
  std::vector<std::string> names = TargetsOf({}, model);
  for (const v1::ColumnInfo& column : model.columns()) names.push_back(column.name());
  return names;
}

}  // namespace gpserve::files
