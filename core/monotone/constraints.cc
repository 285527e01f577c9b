#include "core/monotone/constraints.h"

#include <algorithm>
#include <string>

#include "core/api/failure.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

absl::Status CheckMonotoneMethod(const Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  return Enforce({
      {!options.exposure.empty() || !options.censored.empty(),
       "monotone cannot be used with an exposure or with censoring; leave one of them out"},
      {!prepared.method_is_open,
       "monotone needs the default kernel, inference, hyper, mean, family, form, base and tails; "
       "leave those out"},
      {!options.monotone_label.empty() && prepared.classes() == 0,
       "monotone label is only for the task classify"},
  });
}

absl::Status CheckMonotoneColumn(const std::string& name, Direction direction,
                                 const Prepared& prepared) {
  const FitSummary& summary = prepared.summary;
  const FitOptions& options = summary.options;
  const auto refuse = [&](const std::string& why) {
    return ColumnError(name, why + "; only a numeric predictor can be monotone");
  };
  if (direction != Direction::kUp && direction != Direction::kDown)
    return ColumnError(name, "its monotone direction must be up or down");
  if (name == summary.target) return refuse("it is the target");
  const auto column = std::ranges::find(summary.columns, name, &ColumnSummary::name);
  if (column == summary.columns.end()) {
    std::vector<std::string_view> names(summary.columns.size());
    std::ranges::transform(summary.columns, names.begin(), &ColumnSummary::name);
    return ColumnError(name, "monotone names it, but the table lacks it" + DidYouMean(name, names));
  }
  if (name == prepared.row_contexts.time) return refuse("it holds the times");
  if (options.NamesGroups(name) || prepared.row_contexts.group_columns == std::vector{name})
    return refuse("it holds the groups");
  if (name == options.weight || name == options.count ||
      std::ranges::count(options.ignore, name) > 0)
    return refuse(column->note);
  if (!options.PeriodsOf(name).empty()) return refuse("it is periodic");
  if (column->kind == ColumnKind::kCategorical) return refuse("it is categorical");
  if (column->kind == ColumnKind::kText) return refuse("it is text");
  return absl::OkStatus();
}

}  // namespace

Constraints Constraints::Impose(Prepared& prepared) {
  const auto require = [](const absl::Status& status) {
    if (!status.ok()) throw Failure(status);
  };
  require(CheckMonotoneMethod(prepared));
  const TrainingSet& set = prepared.set;
  Constraints constraints{
      std::vector<int>(set.column_of_feature.size()), Iota(set.dimensions()), {}};
  for (const auto& [name, direction] : prepared.summary.options.monotone) {
    require(CheckMonotoneColumn(name, direction, prepared));
    const ColumnSummary& column = prepared.SummaryOf(name);
    const bool varies = column.kind != ColumnKind::kIgnored && column.minimum < column.maximum;
    if (!varies)
      prepared.summary.warnings.push_back("the monotone column " + Quoted(name) +
                                          " has no effect, because " +
                                          (column.note.empty() ? "it is constant" : column.note));
    // If groups were found by this column's value, a change to it would make a row a stranger. So
    // every asked row is one.
    std::erase(prepared.row_contexts.group_columns, name);

    std::vector<Index> own = Iota(set.dimensions());
    std::erase_if(own, [&](Index j) { return prepared.NameOfFeature(j) != name; });
    if (own.empty()) continue;
    // The first encoding is of the number: its value comes first, and any flag of blanks last.
    const auto value = static_cast<size_t>(own.front());
    const size_t encoding = set.column_of_feature[value];
    if (varies) constraints.directions[value] = direction == Direction::kUp ? 1 : -1;
    if (column.missing > 0)
      std::erase(own, static_cast<Index>(value + prepared.encoder.encoding(encoding).width() - 1));
    prepared.encoder.Limit(encoding, {});  // which might take a far value for a blank
    constraints.bound.insert(constraints.bound.end(), own.begin(), own.end());
  }
  for (const Index j : constraints.bound) std::erase(constraints.free, j);
  return constraints;
}

Constraints Constraints::Reversed() const {
  Constraints reversed = *this;
  for (int& direction : reversed.directions) direction = -direction;
  return reversed;
}

}  // namespace gpserve
