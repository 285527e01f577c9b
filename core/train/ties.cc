// What ties the rows of a table together: the units that they are of, and their times.

#include <algorithm>
#include <cmath>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/data/units.h"
#include "core/train/preparation.h"
#include "core/train/time_axis.h"
#include "core/train/unit_roles.h"

namespace gpserve {
namespace {

absl::Status RequireValues(const Column& column, const std::vector<double>& target,
                           const std::string& problem) {
  for (size_t row = 0; row < target.size(); ++row) {
    const bool blank =
        column.is_text() ? column.text[row].empty() : std::isnan(column.numbers[row]);
    if (blank && !std::isnan(target[row])) return CellError(column.name, row, problem);
  }
  return absl::OkStatus();
}

absl::Status LearnUnits(const Table& table, Prepared& prepared) {
  std::vector<bool> in_training(table.rows());
  for (const uint32_t row : prepared.rows.index) in_training[row] = true;
  GPSERVE_ASSIGN_OR_RETURN(const Column keys, prepared.occasions.UnitKeys(table));
  prepared.occasions.units = Categories::Learn(keys, in_training);
  return CheckLimit("groups", prepared.occasions.units->size(), limits::kGroups);
}

absl::Status ReadOccasions(const Table& table, Prepared& prepared) {
  const OccasionReader& reader = prepared.occasions;
  GPSERVE_ASSIGN_OR_RETURN(std::vector<Occasion> all, reader.Read(table, 0));
  GPSERVE_RETURN_IF_ERROR(reader.ReadCensoring(table, prepared.target.values, 0, all));
  Structure& structure = prepared.set.structure;
  structure.occasions.clear();
  for (const uint32_t row : all.empty() ? RowIndices() : prepared.rows.index)
    structure.occasions.push_back(all[row]);
  structure.units = reader.unit_count();
  structure.exposed = !reader.exposure.empty();
  structure.censored = !reader.censored.empty();
  return absl::OkStatus();
}

// The columns that name the series of a panel, along the stated time or else the first date.
Columns PanelOf(const Table& table, const Columns& predictors, Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  const std::string& time =
      options.time.empty() && !options.dates.empty() ? options.dates.front() : options.time;
  if (time.empty() || (*table.Find(time))->is_text()) return {};
  Columns categories = predictors;
  std::erase_if(categories, [&](const Column* column) {
    return prepared.SummaryOf(column->name).kind != ColumnKind::kCategorical;
  });
  return ColumnsOfAPanel(**table.Find(time), categories, prepared.rows.index);
}

void ForgetUnits(Prepared& prepared) {
  prepared.occasions.shared.clear();
  prepared.occasions.units.reset();
  prepared.set.structure.roles.clear();
  prepared.set.structure.panel = false;
}

// Units that share measurements count only if their rows are alike in the target too.
absl::Status FindUnits(const Table& table, const Columns& predictors, Prepared& prepared) {
  OccasionReader& reader = prepared.occasions;
  bool& panel = prepared.set.structure.panel;
  if (reader.group.empty() && prepared.method_is_open) {
    Columns shared = PanelOf(table, predictors, prepared);
    panel = !shared.empty();
    if (!panel) shared = ColumnsSharedByUnits(predictors, prepared.rows.index);
    for (const Column* column : shared) {
      if (prepared.SummaryOf(column->name).kind != ColumnKind::kIgnored)
        reader.shared.push_back(column->name);
    }
  }
  if (reader.group.empty() && reader.shared.empty()) return absl::OkStatus();
  GPSERVE_RETURN_IF_ERROR(LearnUnits(table, prepared));
  GPSERVE_RETURN_IF_ERROR(ReadOccasions(table, prepared));
  AssignUnitRoles(table, prepared);
  if (reader.group.empty() && !panel && !UnitsMatter(prepared.set, prepared.classes()))
    ForgetUnits(prepared);
  return absl::OkStatus();
}

absl::Status Summarise(Prepared& prepared) {
  const OccasionReader& reader = prepared.occasions;
  const TrainingSet& set = prepared.set;
  FitSummary& summary = prepared.summary;
  summary.time_column = reader.time;
  summary.groups = static_cast<size_t>(reader.unit_count());
  summary.group_columns = reader.group.empty() ? reader.shared : std::vector{reader.group};
  if (!reader.group.empty()) {
    ColumnSummary& column = prepared.SummaryOf(reader.group);
    column.kind = ColumnKind::kCategorical;
    column.categories = summary.groups;
  }
  const auto of_rows = [&](auto member) {
    return Vector::NullaryExpr(
               set.rows(),
               [&](Index i) { return static_cast<double>(set.structure.OfRow(i).*member); })
        .eval();
  };
  if (set.structure.exposed) {
    const Sample exposures(set.Weighted(of_rows(&Occasion::exposure)));
    ColumnSummary& column = prepared.SummaryOf(reader.exposure);
    column.kind = ColumnKind::kNumeric;
    column.minimum = exposures.minimum();
    column.median = exposures.Quantile(0.5);
    column.maximum = exposures.maximum();
  }
  if (!set.structure.censored) return absl::OkStatus();
  const Vector censored = of_rows(&Occasion::censored);
  summary.censored_rows = static_cast<size_t>(std::lround(censored.dot(set.counts)));
  if (censored.minCoeff() == 0) return absl::OkStatus();
  return ColumnError(reader.censored,
                     "every row is censored, so nothing says how long any lasts; 1 or true means "
                     "that the event was not seen");
}

}  // namespace

absl::Status FindStructure(const Table& table, const Columns& predictors, Job& job,
                           Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  const std::vector<double>& target = prepared.target.values;
  if (!options.time.empty())
    GPSERVE_RETURN_IF_ERROR(RequireValues(**table.Find(options.time), target,
                                          "the time is missing; give one, or drop the row"));
  if (!options.group.empty())
    GPSERVE_RETURN_IF_ERROR(RequireValues(**table.Find(options.group), target,
                                          "the group is missing; give one, or drop the row"));
  prepared.occasions = {
      .group = options.group, .exposure = options.exposure, .censored = options.censored};
  GPSERVE_RETURN_IF_ERROR(FindUnits(table, predictors, prepared));
  GPSERVE_RETURN_IF_ERROR(FindTimeAxis(table, job, prepared));
  // Without a time, they are still units, and new ones may come.
  if (!prepared.set.structure.timed) prepared.set.structure.panel = false;
  GPSERVE_RETURN_IF_ERROR(ReadOccasions(table, prepared));
  return Summarise(prepared);
}

}  // namespace gpserve
