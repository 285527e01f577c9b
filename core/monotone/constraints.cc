#include "core/monotone/constraints.h"

#include <algorithm>
#include <string>

#include "core/api/failure.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

// The first few names, for a message.
std::string ListOf(const std::vector<std::string>& names) {
  constexpr size_t kMostNames = 8;
  std::string list;
  for (size_t k = 0; k < std::min(names.size(), kMostNames); ++k)
    list += (k == 0 ? "" : ", ") + Quoted(names[k]);
  return names.size() > kMostNames ? list + " and so on" : list;
}

absl::Status CheckMonotoneMethod(const Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  const bool asked = !options.monotone.empty();
  const bool labelled = !options.monotone_label.empty();
  return Enforce({
      {labelled && !asked, "monotone label needs a monotone column, such as debt=up"},
      {labelled && prepared.classes() == 0, "monotone label is only for the task classify"},
      {asked && !(options.exposure + options.censored).empty(),
       "monotone cannot be used with an exposure or with censoring; leave one of them out"},
      {asked && !prepared.method_is_open,
       "monotone needs the default kernel, length scale, amplitude, inference, hyper, mean, "
       "family, "
       "form, base and tails; leave those out"},
  });
}

absl::StatusOr<Index> FindMonotoneLabel(const Categories& classes, const std::string& label) {
  if (label.empty() && classes.size() == 2) return 1;
  const double code = classes.Codes({.name = {}, .numbers = {}, .text = {label}}).front();
  if (code >= 0) return static_cast<Index>(code);
  return absl::InvalidArgumentError(
      (label.empty() ? "among more than two classes, monotone needs a monotone label"
                     : "the monotone label " + Quoted(label) + " is no class") +
      "; give one of " + ListOf(classes.labels()));
}

absl::Status CheckMonotoneColumn(const std::string& name, Direction direction,
                                 const Prepared& prepared) {
  const FitSummary& summary = prepared.summary;
  const FitOptions& options = summary.options;
  std::vector<std::string> allowed;
  for (const ColumnSummary& each : summary.columns) {
    if (each.kind == ColumnKind::kNumeric && each.name != prepared.row_contexts.time)
      allowed.push_back(each.name);
  }
  const auto refuse = [&](const std::string& why) {
    return ColumnError(name, why + "; only a numeric predictor can be monotone" +
                                 (allowed.empty() ? "" : ": " + ListOf(allowed)));
  };
  if (direction != Direction::kUp && direction != Direction::kDown)
    return ColumnError(name, "its monotone direction must be up or down");
  if (name == summary.target) return refuse("it is the target");
  const auto column = std::ranges::find(summary.columns, name, &ColumnSummary::name);
  if (column == summary.columns.end()) return refuse("the table lacks it");
  if (name == prepared.row_contexts.time) return refuse("it holds the times");
  if (options.NamesGroups(name)) return refuse("it holds the groups");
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
  const FitOptions& options = prepared.summary.options;
  if (prepared.target.labels && !options.monotone.empty()) {
    const absl::StatusOr<Index> label =
        FindMonotoneLabel(*prepared.target.labels, options.monotone_label);
    require(label.status());
    constraints.label = *label;
  }
  for (const auto& asked : options.monotone) {
    const std::string& name = asked.first;
    const Direction direction = asked.second;
    require(CheckMonotoneColumn(name, direction, prepared));
    const ColumnSummary& column = prepared.SummaryOf(name);
    const bool varies = column.kind != ColumnKind::kIgnored && column.minimum < column.maximum;
    if (!varies)
      prepared.summary.warnings.push_back("the monotone column " + Quoted(name) +
                                          " has no effect, because " +
                                          (column.note.empty() ? "it is constant" : column.note));
    // If groups were found by this column's value, a change to it would make a row a stranger. So
    // every asked row is one.
    if (std::erase(prepared.row_contexts.group_columns, name) > 0)
      prepared.summary.warnings.push_back(
          "the monotone column " + Quoted(name) +
          " tells the groups apart, so every asked row is taken to be of a new group");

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
