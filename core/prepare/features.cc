// From the predictors of a table to the features of a training set.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/prepare/preparation.h"
#include "core/prepare/random_effects.h"
#include "core/prepare/screening.h"
#include "core/recipe/recipe.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 256;
constexpr double kEvidenceOfATrend = 3.3;  // in standard deviations

// Over a turn or so a column is just a phase. Over more, it is a time with a trend too.
bool KeepsItsTrend(const std::string& name, const ColumnSummary& summary,
                   const FitOptions& options) {
  const double turns =
      (summary.maximum - summary.minimum) / std::ranges::min(options.PeriodsOf(name));
  return name == options.time || turns > (std::ranges::count(options.dates, name) > 0 ? 1 : 2);
}

// What one column's cells say by themselves: an encoding of its numbers, which is null if they are
// of no use, or else its levels.
using Learned = std::variant<std::shared_ptr<const ColumnEncoding>, Levels>;

absl::StatusOr<Learned> LearnColumn(const Column& column, const TrainingRows& rows,
                                    const std::vector<bool>& in_training, const FitOptions& options,
                                    Warps warps, ColumnSummary& summary) {
  const bool text = std::ranges::count(rows.texts, &column) > 0;
  if (text && std::ranges::count(rows.identifiers, &column) > 0) return Learned();
  const bool declared =
      std::ranges::count(options.categorical, column.name) > 0 || options.NamesGroups(column.name);
  if (column.name == options.time || !options.PeriodsOf(column.name).empty() ||
      (!declared && !text && !column.is_text())) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(column));
    const auto inputs = warps == Warps::kNone ? std::nullopt : std::optional(options.inputs);
    return LearnNumeric(numbers.values(), rows, inputs, summary);
  }
  if (std::ranges::count(rows.identifiers, &column) > 0) {
    summary.note = "every value is different, like an identifier";
    return Learned();
  }
  Categories categories = Categories::Learn(column, in_training);
  // Texts that mostly recur are categories as well.
  if (text && categories.size() > std::min(rows.used / 3, limits::kCategories)) return Learned();
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("categories in column " + Quoted(column.name), categories.size(),
                 options.NamesGroups(column.name) ? limits::kGroups : limits::kCategories));
  return Levels::Of(column, std::move(categories), rows);
}

absl::Status AddNumbers(const Column& column, std::shared_ptr<const ColumnEncoding> trend,
                        ColumnSummary& summary, Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  const std::vector<double> periods = options.PeriodsOf(column.name);
  if (trend == nullptr) return absl::OkStatus();
  if (periods.empty() || KeepsItsTrend(column.name, summary, options)) {
    prepared.encoder.Add(column.name, std::move(trend));
    if (!periods.empty()) prepared.trending.push_back(column.name);
  }
  if (periods.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(column));
  for (const double period : periods) {
    prepared.encoder.Add(column.name, LearnPeriodic(numbers.values(), prepared.rows, period));
    prepared.summary.cycles.push_back({column.name, period});
    summary.kind = ColumnKind::kPeriodic;
  }
  return absl::OkStatus();
}

absl::StatusOr<FloatMatrix> FeaturesOf(const Table& table, const Encoder& encoder,
                                       const RowIndices& rows, Job& job) {
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, encoder.Read(table, 0));
  FloatMatrix x(rows.size(), encoder.width());
  ForBlocks(job, x.cols() > 0 ? x.rows() : 0, kBlock, [&](Index first, Index count) {
    encoder.Write(cells,
                  std::span(rows).subspan(static_cast<size_t>(first), static_cast<size_t>(count)),
                  kNoDoubt, x.middleRows(first, count));
  });
  return x;
}

absl::Status Encode(const Table& table, Job& job, Prepared& prepared) {
  const TrainingRows& rows = prepared.rows;
  const Encoder& encoder = prepared.encoder;
  prepared.set = {};  // so that two never take memory together
  GPSERVE_ASSIGN_OR_RETURN(FloatMatrix x, FeaturesOf(table, encoder, rows.index, job));
  prepared.set = {std::move(x),
                  ToVector(rows.weights),
                  encoder.column_of_feature(),
                  ToVector(prepared.target.values)(rows.index),
                  ToVector(rows.counts),
                  Vector::Zero(static_cast<Index>(encoder.width())),
                  {},
                  rows.clusters};
  return absl::OkStatus();
}

// Splits each row that holds several observations into one for each fold, and returns the folds.
std::vector<int> SplitByFold(TrainingRows& rows, std::vector<Levels>& columns, Random random) {
  const Index n = std::ssize(rows.index);
  std::vector<Piece> pieces =
      FoldPlan::Deal(ToVector(rows.counts), rows.clusters, FoldsForEffects(n), n, random).pieces;
  random.Shuffle(pieces);
  rows.Rearrange(pieces);
  std::vector<Index> kept(pieces.size());
  std::ranges::transform(pieces, kept.begin(), &Piece::row);
  for (Levels& levels : columns) levels.of_row = Chosen(levels.of_row, kept);
  std::vector<int> folds(pieces.size());
  std::ranges::transform(pieces, folds.begin(), &Piece::fold);
  return folds;
}

// Adds the features that are learned from the targets.
absl::Status EncodeInFolds(const Table& table, ManyLevels many, Job& job, Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  // A category that is nested in the groups gets only what it adds to them.
  const RowContextReader reader{.group_columns = options.GroupColumns()};
  const Column keys = reader.group_columns.empty() ? Column() : reader.GroupKeys(table);
  if (!reader.group_columns.empty() && !PredictsByGroup(options, reader.group_columns.front())) {
    many.levels.push_back(
        Levels::Of(keys, Categories::Learn(keys, prepared.InTraining()), prepared.rows));
  }
  const std::vector<int> folds =
      SplitByFold(prepared.rows, many.levels, Random(options.seed, /*stream=*/2));
  GPSERVE_RETURN_IF_ERROR(Encode(table, job, prepared));
  if (many.places.empty()) return AddTexts(table, keys, folds, job, prepared);
  for (Index j = 0; j < prepared.set.dimensions(); ++j) {
    const std::string& name = prepared.NameOfFeature(j);
    const bool is_time = name == options.time || std::ranges::count(options.dates, name) > 0;
    prepared.set.structure.roles.push_back(is_time ? Role::kTrend : Role::kPlain);
  }
  const std::vector<Effects> effects =
      prepared.effects
          .emplace(prepared.set, ResponsesOf(prepared.set, prepared.classes()),
                   std::move(many.levels), folds, job)
          .Estimate(Vector::Ones(prepared.set.rows()), job);

  std::vector<Index> ends;
  for (size_t c = 0; c < many.places.size(); ++c) {
    ColumnSummary& summary = prepared.summary.columns[many.places[c]];
    prepared.encoder.Add(summary.name,
                         LearnCategorical(*effects[c].levels, effects[c].of_level, summary));
    prepared.columns_with_effects.push_back(summary.name);
    ends.push_back(static_cast<Index>(prepared.encoder.width()));
  }
  GPSERVE_RETURN_IF_ERROR(Encode(table, job, prepared));
  for (size_t c = 0; c < ends.size(); ++c)
    prepared.set.x.leftCols(ends[c]).rightCols(effects[c].of_row.cols()) = effects[c].of_row;
  GPSERVE_RETURN_IF_ERROR(AddPairs(table, folds, job, prepared));
  return AddTexts(table, keys, folds, job, prepared);
}

}  // namespace

// New rows lie beyond the end of a counter, where a GP knows nothing. One that shows no trend, or
// that only follows a sort by the target, is left out if it plainly numbers the rows. Any other may
// be a measurement, so it stays, and says nothing new beyond its range.
void RestrainCounters(Prepared& prepared) {
  constexpr double kFullShare = 2.0 / 3;  // of the numbers in its range; a table may be a sample
  constexpr double kMargin = 3;           // in mean gaps
  const TrainingSet& set = prepared.set;
  if (prepared.rows.counters.empty() || set.dimensions() == 1) return;
  const Vector evidence = Screen(set, ResponsesOf(set, prepared.classes())).evidence;
  std::vector<Index> kept;
  for (Index j = 0; j < set.dimensions(); ++j) {
    kept.push_back(j);
    const std::string& name = prepared.NameOfFeature(j);
    const auto counter = std::ranges::find(prepared.rows.counters, name, &Column::name);
    if (counter == prepared.rows.counters.end() || name == prepared.row_contexts.time ||
        std::ranges::count(prepared.summary.cycles, name, &Cycle::column) > 0)
      continue;
    const bool has_trend = evidence[j] > kEvidenceOfATrend || set.fine_lengths[j] > 0;
    if (has_trend && !FollowsASort(**counter, prepared.target.values, prepared.classes() > 0,
                                   prepared.rows.index))
      continue;
    const ColumnSummary& column = prepared.SummaryOf(name);
    const double gap = (column.maximum - column.minimum) /
                       static_cast<double>(prepared.rows.used - column.missing);
    if (kFullShare * gap <= 1)
      kept.pop_back();
    else
      prepared.encoder.Limit(set.column_of_feature[static_cast<size_t>(j)],
                             {column.minimum - (kMargin * gap), column.maximum + (kMargin * gap),
                              /*unknown=*/has_trend});
  }
  if (!kept.empty()) prepared.KeepOnly(kept, "it only numbers the rows");
}

absl::Status AddEncoding(const Table& table, const std::string& column,
                         const std::shared_ptr<const ColumnEncoding>& encoding, Job& job,
                         Prepared& prepared, const FloatMatrix& held_out) {
  TrainingSet& set = prepared.set;
  FloatMatrix features = held_out;
  if (held_out.rows() < set.rows()) {
    Encoder alone;
    alone.Add(column, encoding);
    GPSERVE_ASSIGN_OR_RETURN(features, FeaturesOf(table, alone, prepared.rows.index, job));
    features.topLeftCorner(held_out.rows(), held_out.cols()) = held_out;
  }
  set.x.conservativeResize(Eigen::NoChange, set.dimensions() + features.cols());
  set.x.rightCols(features.cols()) = features;
  set.fine_lengths.conservativeResizeLike(Vector::Zero(set.dimensions()));
  prepared.encoder.Add(column, encoding);
  set.column_of_feature = prepared.encoder.column_of_feature();
  return absl::OkStatus();
}

absl::StatusOr<ManyLevels> LearnEncodings(const Columns& predictors, Warps warps, Job& job,
                                          Prepared& prepared) {
  const std::vector<bool> in_training = prepared.InTraining();
  std::vector<ColumnSummary>& summaries = prepared.summary.columns;
  std::vector<size_t> places;
  std::map<std::string_view, size_t> place_of;
  for (const ColumnSummary& summary : summaries) place_of.emplace(summary.name, place_of.size());
  for (const Column* column : predictors) places.push_back(place_of[column->name]);
  std::vector<absl::StatusOr<Learned>> learned(predictors.size());
  job.For(std::ssize(predictors), [&](Index task) {
    const auto k = static_cast<size_t>(task);
    learned[k] = LearnColumn(*predictors[k], prepared.rows, in_training, prepared.summary.options,
                             warps, summaries[places[k]]);
  });
  ManyLevels many;
  for (size_t k = 0; k < predictors.size(); ++k) {
    GPSERVE_ASSIGN_OR_RETURN(Learned own, std::move(learned[k]));
    ColumnSummary& summary = summaries[places[k]];
    Levels* levels = std::get_if<Levels>(&own);
    if (levels == nullptr) {
      GPSERVE_RETURN_IF_ERROR(AddNumbers(*predictors[k], std::get<0>(own), summary, prepared));
    } else if (levels->all_indicated()) {
      prepared.encoder.Add(summary.name, LearnCategorical(*levels, {}, summary));
    } else {
      many.places.push_back(places[k]);
      many.levels.push_back(std::move(*levels));
    }
  }
  return many;
}

absl::Status MakeFeatures(const Table& table, ManyLevels many, Job& job, Prepared& prepared) {
  GPSERVE_RETURN_IF_ERROR(many.levels.empty() && prepared.rows.texts.empty()
                              ? Encode(table, job, prepared)
                              : EncodeInFolds(table, std::move(many), job, prepared));
  for (const std::string& name : prepared.summary.options.GroupColumns())
    prepared.encoder.MakeOptional(name);
  prepared.set.fine_lengths =
      FindFineLengths(prepared.set, ResponsesOf(prepared.set, prepared.classes()));
  return absl::OkStatus();
}

std::vector<bool> Prepared::InTraining() const {
  std::vector<bool> in_training(target.values.size());
  for (const uint32_t row : rows.index) in_training[row] = true;
  return in_training;
}

const std::string& Prepared::NameOfFeature(Index feature) const {
  return encoder.name_of_column(set.column_of_feature[static_cast<size_t>(feature)]);
}

ColumnSummary& Prepared::SummaryOf(const std::string& name) {
  return *std::ranges::find(summary.columns, name, &ColumnSummary::name);
}

void Prepared::KeepOnly(const std::vector<Index>& features, std::string_view reason) {
  if (std::ssize(features) == set.dimensions()) return;
  // A column may have a trend and cycles, and stays while any of them does.
  std::set<std::string> kept;
  for (const Index j : features) kept.insert(NameOfFeature(j));
  for (Index j = 0; j < set.dimensions(); ++j) {
    if (kept.contains(NameOfFeature(j))) continue;
    ColumnSummary& column = SummaryOf(NameOfFeature(j));
    column.kind = ColumnKind::kIgnored;
    column.note = reason;
  }
  encoder = encoder.OfFeatures(features);
  set = set.WithFeatures(features);
  set.column_of_feature = encoder.column_of_feature();
}

}  // namespace gpserve
