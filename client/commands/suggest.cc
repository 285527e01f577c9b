#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/commands/inquiry.h"
#include "client/input/cells.h"
#include "client/output/description.h"
#include "files/plans.h"

namespace gpserve::client {
namespace {

// Whether a value of it may have colons of its own.
bool HasClocks(const v1::ColumnInfo& column) {
  return column.format() == v1::CELL_FORMAT_DATE || column.format() == v1::CELL_FORMAT_TIME;
}

bool IsList(const std::string& value, const v1::ColumnInfo& column) {
  return files::HoldsWords(column) ||
         (absl::StrContains(value, ',') && (HasClocks(column) || !absl::StrContains(value, ':')));
}

// Any column takes A,B,C. One of numbers also takes one value, or LOW:HIGH and then :log or :whole.
v1::Range ParseRange(const std::string& text, const v1::ModelInfo& model) {
  const auto malformed = [&] {
    return Failure(
        "{} is not a range; give COLUMN=LOW:HIGH, with :log or :whole if wanted, COLUMN=VALUE, or "
        "COLUMN=A,B,C for categories",
        Quoted(text));
  };
  const std::optional<Assignment> given = ParseAssignment(text);
  if (!given || given->value.empty()) throw malformed();
  std::vector<std::string> names;
  for (const v1::ColumnInfo& each : model.columns()) names.push_back(each.name());
  const std::optional<size_t> index = Header(names, {}).Find(given->column);
  if (!index) {
    throw Failure("the model has no column {}; {}", Quoted(given->column),
                  Alternatives(given->column, names));
  }
  const v1::ColumnInfo& column = model.columns(static_cast<int>(*index));
  v1::Range range;
  range.set_column(column.name());
  if (IsList(given->value, column)) {
    for (const auto category : absl::StrSplit(given->value, ','))
      range.add_categories(std::string(category));
    return range;
  }
  std::vector<std::string> parts = absl::StrSplit(given->value, ':');
  range.set_log(std::erase(parts, "log") > 0);
  range.set_whole(std::erase(parts, "whole") > 0);
  const std::string span = absl::StrJoin(parts, ":");
  std::optional<std::pair<double, double>> ends = ParseEnds(span);
  if (!ends) ends = ParseEnds(span + ':' + span);  // One value is both ends.
  if (!ends || (parts.size() > 2 && !HasClocks(column))) throw malformed();
  range.set_low(ends->first);
  range.set_high(ends->second);
  return range;
}

void AddPending(const std::string& path, const v1::ModelInfo& model, const Source& source,
                v1::SuggestRequest& asked) {
  if (path.empty()) return;
  RowReader reader = RowsOf(path, source.file, ColumnNames(model));
  if (reader.Sample().empty()) return;
  *asked.mutable_pending() =
      BatchReader(reader, PredictorPlans(model, reader), source.notation).All().table;
}

void AddProspects(const v1::SuggestResponse& response, Sheet& sheet) {
  sheet.Add("score", response.suggestions(), &v1::Suggestion::score);
  const v1::Suggestion& first = response.suggestions().at(0);
  if (first.has_chance()) sheet.Add("chance", response.suggestions(), &v1::Suggestion::chance);
  if (first.targets().empty()) {
    sheet.Add("mean", response.suggestions(), &v1::Suggestion::mean);
    sheet.Add("sd", response.suggestions(), &v1::Suggestion::sd);
  }
  for (int k = 0; k < first.targets_size(); ++k) {
    const std::string& name = first.targets(k).target();
    sheet.Add(name + "_mean", response.suggestions(),
              [&](const v1::Suggestion& each) { return each.targets().at(k).mean(); });
    sheet.Add(name + "_sd", response.suggestions(),
              [&](const v1::Suggestion& each) { return each.targets().at(k).sd(); });
  }
}

Sheet AmongCandidates(const Common& common, const Question& question, const Search& search,
                      v1::SuggestRequest& asked) {
  Inquiry inquiry(common.endpoint, question);
  Batch batch = inquiry.Batches(/*with_target=*/false).All();
  const Sheet kept = inquiry.TakeKept(batch);
  asked.set_model(Reference(inquiry.model()));
  *asked.mutable_candidates() = std::move(batch.table);
  AddPending(search.pending, inquiry.model(), question.source, asked);
  const v1::SuggestResponse response =
      Locating(inquiry.reader(), batch.lines, 0, [&] { return inquiry.connection().Call(asked); });

  std::vector<size_t> chosen;
  for (const v1::Suggestion& each : response.suggestions()) chosen.push_back(each.row() - 1);
  Sheet sheet;
  sheet.Add("row", response.suggestions(), &v1::Suggestion::row);
  AddProspects(response, sheet);
  sheet.Prepend(kept.Select(chosen));
  return sheet;
}

Sheet WithinRanges(const Common& common, const Question& question, const Search& search,
                   v1::SuggestRequest& asked) {
  const Connection connection(common.endpoint);
  const v1::ModelInfo model = connection.GetModel(question.model);
  asked.set_model(Reference(model));
  for (const std::string& range : search.ranges) *asked.add_ranges() = ParseRange(range, model);
  *asked.mutable_candidates()->mutable_notation() = question.source.notation;  // for the lists
  AddPending(search.pending, model, question.source, asked);
  const v1::SuggestResponse response = connection.Call(asked);

  Sheet settings;
  for (const v1::Column& column : response.settings().columns())
    column.text().empty() ? settings.Add(column.name(), column.numbers())
                          : settings.Add(column.name(), column.text());
  Sheet sheet;
  AddProspects(response, sheet);
  sheet.Prepend(std::move(settings));
  return sheet;
}

}  // namespace

void Suggest(const Common& common, const Question& question, const Search& search,
             v1::SuggestRequest asked) {
  const Sheet sheet = search.ranges.empty() ? AmongCandidates(common, question, search, asked)
                                            : WithinRanges(common, question, search, asked);
  sheet.Print(common.format);
}

}  // namespace gpserve::client
