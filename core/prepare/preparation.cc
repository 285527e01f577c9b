#include "core/prepare/preparation.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "core/recipe/method.h"
#include "core/recipe/recipe.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

// The columns that have one part to play, and the name of each part.
std::vector<std::pair<std::string, std::string>> PartsOf(const FitOptions& o) {
  std::vector<std::pair<std::string, std::string>> parts = {{o.weight, "weights"},
                                                            {o.count, "counts"},
                                                            {o.time, "times"},
                                                            {o.exposure, "exposures"},
                                                            {o.censored, "marks of censoring"}};
  for (const std::string& name : o.GroupColumns()) parts.emplace_back(name, "groups");
  std::erase_if(parts, [](const auto& part) { return part.first.empty(); });
  return parts;
}

absl::Status CheckNamedColumns(const Table& table, std::string_view target,
                               const FitOptions& options) {
  std::vector<std::string> numeric = options.dates;
  for (const auto& [name, period] : options.periodic) numeric.push_back(name);
  for (const auto& [name, period] : options.cycles) numeric.push_back(name);
  if (!options.time.empty()) numeric.push_back(options.time);
  for (const std::string& name : numeric) {
    if (std::ranges::count(options.categorical, name) > 0)
      return ColumnError(name,
                         "it is declared both categorical and periodic or a time; choose one");
  }
  for (const std::string& name : options.text) {
    const auto plays = [&](const auto& part) { return part.first == name; };
    if (std::ranges::count(numeric, name) + std::ranges::count(options.categorical, name) > 0 ||
        std::ranges::any_of(PartsOf(options), plays))
      return ColumnError(name, "it is declared both text and something else; choose one");
  }
  std::vector<std::string> names = numeric;
  names.insert(names.end(), options.text.begin(), options.text.end());
  names.insert(names.end(), options.ignore.begin(), options.ignore.end());
  names.insert(names.end(), options.categorical.begin(), options.categorical.end());
  const auto parts = PartsOf(options);
  for (const auto& [name, part] : parts) {
    names.push_back(name);
    if (part == "weights" || part == "counts") continue;
    const auto clashes = [&](const auto& other) {
      return other.first == name && other.second != part && other.second != "weights";
    };
    if (std::ranges::any_of(parts, clashes) || std::ranges::count(options.ignore, name) > 0)
      return ColumnError(
          name, "it holds the " + part + ", so it cannot be ignored or have another part too");
  }
  for (const std::string& name : names) {
    GPSERVE_RETURN_IF_ERROR(table.Find(name).status());
    if (name == target) {
      return ColumnError(
          name,
          "it is the target, so it cannot be ignored, text, categorical or periodic, or "
          "have another part; to predict it as classes, state the task classify");
    }
  }
  return absl::OkStatus();
}

// Lowers the most anchors that the fit may grow to, until it is sure to stay within the limit.
absl::Status FitWithin(size_t limit, const TableShape& shape, FitOptions& options) {
  constexpr size_t kFewestAnchors = 128;
  if (limit == 0) return absl::OkStatus();
  while (BytesNeeded(shape, options) > static_cast<double>(limit) &&
         options.most_anchors > kFewestAnchors)
    options.most_anchors -=
        options.most_anchors > 4 * kFewestAnchors ? kFewestAnchors : kFewestAnchors / 2;
  const double bytes = BytesNeeded(shape, options);
  if (bytes <= static_cast<double>(limit)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "this fit needs about %.0f MiB of memory, over the limit of %d MiB; use fewer rows, columns "
      "or anchors",
      bytes / (1 << 20), limit >> 20U));
}

// Why a column is not a predictor, or nothing if it is one.
std::string ReasonToSkip(const Column& column, const FitOptions& options) {
  for (const auto& [name, part] : PartsOf(options)) {
    if (name == column.name && name != options.time && !PredictsByGroup(options, name))
      return "it holds the " + part;
  }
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

// So that neither the order of the columns nor the case of their names changes anything.
void SortByName(Columns& columns) {
  std::map<std::pair<std::string, std::string>, const Column*> sorted;
  for (const Column* column : columns) sorted[{Folded(column->name), column->name}] = column;
  std::ranges::copy(sorted | std::views::values, columns.begin());
}

absl::Status NoteOrigins(const Table& table, Prepared& prepared) {
  constexpr Index kMostKeys = 100'000;
  prepared.origins.resize(prepared.rows.size());
  for (Index row = 0; Piece & origin : prepared.origins) origin.row = row++;
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, prepared.encoder.Read(table, 0));
  prepared.keys = Vector::NullaryExpr(std::min(prepared.set.rows(), kMostKeys), [&](Index i) {
    return Encoder::KeyOf(cells, prepared.rows.index[static_cast<size_t>(i)],
                          prepared.set.structure.OfRow(i).group);
  });
  return absl::OkStatus();
}

// Later rows are bound to have other times and groups.
absl::Status ProfileColumns(const Table& table, const Column* target, Job& job,
                            Prepared& prepared) {
  prepared.profiled_rows = ProfiledRows::Of(prepared.rows, prepared.set.structure,
                                            prepared.target.values, table.columns().size());
  for (auto summary = prepared.summary.columns.begin(); const Column& column : table.columns()) {
    if (&column == target) continue;
    job.Checkpoint();
    const ColumnKind kind = (summary++)->kind;
    const FitOptions& options = prepared.summary.options;
    if (kind == ColumnKind::kIgnored || column.name == prepared.row_contexts.time ||
        options.NamesGroups(column.name) || std::ranges::count(options.dates, column.name) > 0)
      continue;
    GPSERVE_ASSIGN_OR_RETURN(
        ColumnProfile profile,
        ColumnProfile::Of(
            kind == ColumnKind::kText ? prepared.familiarities.at(column.name) : column,
            kind == ColumnKind::kCategorical, prepared.profiled_rows));
    prepared.profiles.push_back(std::move(profile));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Prepared> Prepare(const Table& table, std::string_view target_name,
                                 const FitOptions& options, size_t memory_bytes, Job& job,
                                 Warps warps) {
  GPSERVE_ASSIGN_OR_RETURN(const Column* target, table.Find(target_name));
  GPSERVE_RETURN_IF_ERROR(CheckNamedColumns(table, target_name, options));

  Prepared prepared;
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<bool> keep, RowsWithWeight(table, options));
  GPSERVE_ASSIGN_OR_RETURN(prepared.target, Target::Read(*target, options, keep));
  FitSummary& summary = prepared.summary;
  Columns predictors;
  Columns distinctive;  // that tell rows apart
  for (const Column& column : table.columns()) {
    if (&column == target) continue;
    summary.columns.push_back({.name = column.name, .note = ReasonToSkip(column, options)});
    const bool predictor = summary.columns.back().note.empty();
    if (predictor) predictors.push_back(&column);
    if (predictor || options.NamesGroups(column.name) || column.name == options.exposure ||
        column.name == options.censored)
      distinctive.push_back(&column);
  }

  SortByName(predictors);
  SortByName(distinctive);
  GPSERVE_ASSIGN_OR_RETURN(prepared.rows,
                           ChooseTrainingRows(table, distinctive, prepared.target, options, job));
  summary.copied_rows = prepared.rows.copies;
  summary.target = target_name;
  summary.task_reason = prepared.target.reason;
  summary.rows = prepared.rows.used;
  summary.dropped_rows = prepared.rows.dropped;
  summary.options = options;
  summary.options.task = prepared.target.task;
  std::ranges::sort(summary.options.dates);
  prepared.method_is_open = LeavesMethodOpen(summary.options, /*plain=*/predictors.empty());
  summary.options.inputs = ChooseInputs(summary.options, prepared.rows.size());
  // A linear mean must be linear in the column itself.
  if (options.mean == Mean::kLinear) warps = Warps::kNone;
  GPSERVE_ASSIGN_OR_RETURN(ManyLevels many, LearnEncodings(predictors, warps, job, prepared));

  // A column with many levels has some indicators and some effects.
  const TableShape most{
      std::ssize(prepared.rows.index),
      static_cast<Index>(prepared.encoder.width() +
                         (25 * (many.levels.size() + prepared.rows.texts.size()))),
      prepared.classes()};
  GPSERVE_RETURN_IF_ERROR(FitWithin(memory_bytes, most, summary.options));
  GPSERVE_RETURN_IF_ERROR(MakeFeatures(table, std::move(many), job, prepared));
  GPSERVE_RETURN_IF_ERROR(FindStructure(table, predictors, job, prepared));
  RestrainCounters(prepared);
  WarnOfIdentity(predictors, prepared);
  GPSERVE_RETURN_IF_ERROR(NoteOrigins(table, prepared));
  // So that nothing points into the table.
  prepared.rows.identifiers = prepared.rows.counters = prepared.rows.texts = {};
  GPSERVE_RETURN_IF_ERROR(ProfileColumns(table, target, job, prepared));

  GPSERVE_ASSIGN_OR_RETURN(
      summary.options,
      ChooseMethod(summary.options, TableShape::Of(prepared.set, prepared.classes())));
  return prepared;
}

}  // namespace gpserve
