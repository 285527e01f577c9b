#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/commands/inquiry.h"
#include "client/input/cells.h"
#include "client/output/description.h"

namespace gpserve::client {
namespace {

std::optional<double> ParseEnd(const std::string& text) {
  const std::optional<double> number = ParseNumber(text);
  return number && !absl::StrContains(text, ',') ? number : ParseDate(text);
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
  const auto column = std::ranges::find_if(
      model.columns(), [&](const v1::ColumnInfo& each) { return each.name() == given->column; });
  if (column == model.columns().end()) {
    throw Failure("the model has no column {}; {}", Quoted(given->column),
                  Alternatives(given->column, ColumnNames(model)));
  }
  v1::Range range;
  range.set_column(given->column);
  if (column->kind() == v1::COLUMN_KIND_CATEGORICAL ||
      (absl::StrContains(given->value, ',') && !absl::StrContains(given->value, ':'))) {
    for (const auto category : absl::StrSplit(given->value, ','))
      range.add_categories(std::string(category));
    return range;
  }
  std::vector<std::string> parts = absl::StrSplit(given->value, ':');
  range.set_log(std::erase(parts, "log") > 0);
  range.set_whole(std::erase(parts, "whole") > 0);
  if (parts.empty() || parts.size() > 2) throw malformed();
  const std::optional<double> low = ParseEnd(parts.front());
  const std::optional<double> high = ParseEnd(parts.back());
  if (!low || !high) throw malformed();
  range.set_low(*low);
  range.set_high(*high);
  return range;
}

void AddPending(const std::string& path, const v1::ModelInfo& model, const Source& source,
                v1::SuggestRequest& asked) {
  if (path.empty()) return;
  RowReader reader(path, source.file, ColumnNames(model));
  if (reader.Sample().empty()) return;
  *asked.mutable_pending() =
      BatchReader(reader, PredictorPlans(model, reader), source.notation).All().table;
}

void AddProspects(const v1::SuggestResponse& response, Sheet& sheet) {
  sheet.Add("score", response.suggestions(), &v1::Suggestion::score);
  sheet.Add("mean", response.suggestions(), &v1::Suggestion::mean);
  sheet.Add("sd", response.suggestions(), &v1::Suggestion::sd);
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
