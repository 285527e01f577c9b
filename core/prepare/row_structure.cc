// What ties the rows of a table together: the groups that they are of, and their times.

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/data/groups.h"
#include "core/prepare/group_roles.h"
#include "core/prepare/preparation.h"
#include "core/prepare/time_axis.h"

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

absl::Status LearnGroups(const Table& table, Prepared& prepared) {
  const Column keys = prepared.row_contexts.GroupKeys(table);
  prepared.row_contexts.groups = Categories::Learn(keys, prepared.InTraining());
  return CheckLimit("groups", prepared.row_contexts.groups->size(), limits::kGroups);
}

absl::Status ReadRowContexts(const Table& table, Prepared& prepared) {
  const RowContextReader& reader = prepared.row_contexts;
  GPSERVE_ASSIGN_OR_RETURN(std::vector<RowContext> all, reader.Read(table, 0));
  GPSERVE_RETURN_IF_ERROR(reader.ReadCensoring(table, prepared.target.values, 0, all));
  Structure& structure = prepared.set.structure;
  structure.row_contexts.clear();
  for (const uint32_t row : all.empty() ? RowIndices() : prepared.rows.index)
    structure.row_contexts.push_back(all[row]);
  for (size_t i = 0; RowContext & row : structure.row_contexts) {
    if (reader.by_order) {
      row.time = prepared.rows.index[i++];
      row.kind = RowKind::kLikeTraining;
    }
    if (std::exchange(row.kind, RowKind::kLikeTraining) == RowKind::kLater)
      row.time = NAN;  // it lies off the axis
  }
  structure.groups = reader.group_count();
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

// One row of each cluster.
RowIndices WithoutCopies(const TrainingRows& rows) {
  if (rows.clusters.empty()) return rows.index;
  RowIndices kept;
  absl::flat_hash_set<Index> seen;
  for (size_t i = 0; const Index cluster : rows.clusters) {
    if (cluster == kAlone || seen.insert(cluster).second) kept.push_back(rows.index[i]);
    ++i;
  }
  return kept;
}

void ForgetGroups(Prepared& prepared) {
  prepared.row_contexts.group_columns.clear();
  prepared.row_contexts.groups.reset();
  prepared.set.structure.roles.clear();
  prepared.set.structure.panel = false;
}

// Groups that share measurements count only if their rows are alike in the target too.
absl::Status FindGroups(const Table& table, const Columns& predictors, Job& job,
                        Prepared& prepared) {
  RowContextReader& reader = prepared.row_contexts;
  bool& panel = prepared.set.structure.panel;
  const bool stated = !reader.group_columns.empty();
  if (!stated && prepared.method_is_open) {
    Columns shared = PanelOf(table, predictors, prepared);
    panel = !shared.empty();
    if (!panel) shared = ColumnsSharedByGroups(predictors, WithoutCopies(prepared.rows), job);
    for (const Column* column : shared) {
      if (prepared.SummaryOf(column->name).kind != ColumnKind::kIgnored)
        reader.group_columns.push_back(column->name);
    }
  }
  if (reader.group_columns.empty()) return absl::OkStatus();
  GPSERVE_RETURN_IF_ERROR(LearnGroups(table, prepared));
  GPSERVE_RETURN_IF_ERROR(ReadRowContexts(table, prepared));
  AssignGroupRoles(table, prepared);
  if (!stated && !panel && !GroupsMatter(prepared.set, prepared.classes())) ForgetGroups(prepared);
  return absl::OkStatus();
}

// Whether a table in time order has only the first rows of its last time. The others are yet to
// come.
bool EndsWithinATime(const TrainingSet& set, double last) {
  constexpr double kWholeShare = 0.6;  // of the rows of the time before
  if (!set.structure.in_time_order) return false;
  const Eigen::ArrayXd times = set.OfContexts(&RowContext::time);
  const double before = (times < last).select(times, -INFINITY).maxCoeff();
  return set.Mean((times == last).cast<double>()) <
         kWholeShare * set.Mean((times == before).cast<double>());
}

absl::Status Summarise(const Table& table, Prepared& prepared) {
  const RowContextReader& reader = prepared.row_contexts;
  const TrainingSet& set = prepared.set;
  FitSummary& summary = prepared.summary;
  summary.time_column = reader.time;
  if (reader.by_order)
    summary.warnings.emplace_back(
        "neighbouring rows are alike, so their order is taken as time, and every asked row as "
        "later than the last; if the order means nothing, shuffle the rows");
  summary.groups = static_cast<size_t>(reader.group_count());
  summary.group_columns = reader.group_columns;
  for (const std::string& name : summary.options.GroupColumns()) {
    ColumnSummary& column = prepared.SummaryOf(name);
    column.kind = ColumnKind::kCategorical;
    column.categories = Categories::Learn(**table.Find(name), prepared.InTraining()).size();
  }
  if (set.structure.exposed) {
    const Sample exposures(set.Weighted(set.OfContexts(&RowContext::exposure)));
    ColumnSummary& column = prepared.SummaryOf(reader.exposure);
    column.kind = ColumnKind::kNumeric;
    column.minimum = exposures.minimum();
    column.median = exposures.Quantile(0.5);
    column.maximum = exposures.maximum();
  }
  if (!set.structure.censored) return absl::OkStatus();
  const Vector censored = set.OfContexts(&RowContext::censored);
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
  for (const std::string& name : options.GroupColumns())
    GPSERVE_RETURN_IF_ERROR(RequireValues(**table.Find(name), target,
                                          "the group is missing; give one, or drop the row"));
  prepared.row_contexts = {.group_columns = options.GroupColumns(),
                           .hashed = options.GroupColumns().size() != 1,
                           .exposure = options.exposure,
                           .censored = options.censored,
                           .count = options.count};
  GPSERVE_RETURN_IF_ERROR(FindGroups(table, predictors, job, prepared));
  GPSERVE_RETURN_IF_ERROR(FindTimeAxis(table, job, prepared));
  // Without a time, they are still groups, and new ones may come.
  if (!prepared.set.structure.timed) prepared.set.structure.panel = false;
  GPSERVE_RETURN_IF_ERROR(ReadRowContexts(table, prepared));
  if (double& last = prepared.row_contexts.last_time; EndsWithinATime(prepared.set, last))
    last = std::nextafter(last, -INFINITY);
  return Summarise(table, prepared);
}

}  // namespace gpserve
