#include "client/input/batch_reader.h"

#include <cmath>

#include "client/input/cells.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

bool IsOpen(Reading reading) {
  return reading == Reading::kAnything || reading == Reading::kNumbersOrDates;
}

Reading Settle(Reading open, std::string_view first_value) {
  if (ParseDate(first_value)) return Reading::kDates;
  return open == Reading::kAnything && !ParseNumber(first_value) ? Reading::kText
                                                                 : Reading::kNumbers;
}

}  // namespace

std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows) {
  std::vector<ColumnPlan> plans;
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() == v1::COLUMN_KIND_IGNORED) continue;
    if (column.name() == model.options().group() && !rows.Has(column.name())) continue;
    const bool text = column.kind() == v1::COLUMN_KIND_CATEGORICAL;
    plans.push_back({column.name(), text ? Reading::kText : Reading::kNumbersOrDates});
  }
  return plans;
}

ColumnPlan TargetPlan(const v1::ModelInfo& model) {
  const bool text = model.options().task() == v1::TASK_CLASSIFY;
  return {model.target(), text ? Reading::kText : Reading::kNumbersOrDates};
}

std::vector<std::string> ColumnNames(const v1::ModelInfo& model) {
  std::vector<std::string> names = {model.target()};
  for (const v1::ColumnInfo& column : model.columns()) names.push_back(column.name());
  return names;
}

void RepeatRows(v1::Table& table, size_t rows) {
  const int added = static_cast<int>(rows - table.row_count());
  for (v1::Column& column : *table.mutable_columns()) {
    for (int source = 0; source < added; ++source) {
      if (column.text().empty()) {
        column.add_numbers(column.numbers(source));
      } else {
        column.add_text(std::string(column.text(source)));
      }
    }
  }
  table.set_row_count(rows);
}

BatchReader::BatchReader(RowReader& reader, const std::vector<ColumnPlan>& plans,
                         bool decimal_comma)
    : reader_(reader), decimal_mark_(reader, decimal_comma) {
  for (const ColumnPlan& plan : plans) columns_.push_back({plan, reader.IndexOf(plan.name)});
}

std::optional<Batch> BatchReader::Next(size_t max_rows, size_t max_bytes) {
  Batch batch;
  batch.first_row = rows_;
  for (const Column& column : columns_) batch.table.add_columns()->set_name(column.name);

  size_t bytes = 0;
  while (batch.lines.size() < max_rows && bytes < max_bytes && reader_.Next(row_)) {
    batch.lines.push_back(row_.line);
    auto values = batch.table.mutable_columns()->begin();
    for (Column& column : columns_) bytes += Append(row_, column, *values++);
  }
  decimal_mark_.CheckCertain();
  if (batch.lines.empty()) return std::nullopt;
  rows_ += batch.lines.size();
  batch.table.set_row_count(batch.lines.size());
  return batch;
}

Batch BatchReader::All() {
  Batch batch = Next(SIZE_MAX, kLargestMessageBytes).value();
  if (reader_.Next(row_)) {
    throw Failure("{}: the rows up to here already fill one request; give fewer",
                  reader_.Place(row_.line));
  }
  return batch;
}

size_t BatchReader::Append(const Row& row, Column& column, v1::Column& values) {
  const std::string& cell = row.cells[column.index];
  const bool missing = column.reading == Reading::kNothing ||
                       (column.reading != Reading::kVerbatim && IsMissing(cell));
  if (!missing && IsOpen(column.reading)) column.reading = Settle(column.reading, cell);

  if (column.reading != Reading::kText && column.reading != Reading::kVerbatim) {
    values.add_numbers(missing ? NAN : ToNumber(row, column));
    return sizeof(double);
  }
  // Cells that were missing while the type was open went in as numbers.
  for (; !values.numbers().empty(); values.mutable_numbers()->RemoveLast()) values.add_text();
  values.add_text(missing ? std::string() : cell);
  return sizeof(double) + cell.size();
}

double BatchReader::ToNumber(const Row& row, const Column& column) {
  const std::string& cell = row.cells[column.index];
  const bool dates = column.reading == Reading::kDates;
  const std::optional<double> value = dates ? ParseDate(cell) : ParseNumber(cell);
  if (!value) {
    throw Failure(
        "{}: column {}: {} is not {}; correct it or leave it empty, or, if the column holds "
        "categories, fit with --categorical (for a target, --task classify)",
        reader_.Place(row.line), Quoted(column.name), Quoted(cell),
        dates || ResemblesDate(cell) ? "a date like 2024-01-31" : "a number like -1234.5");
  }
  if (!dates) decimal_mark_.See(cell, row.line);
  return *value;
}

}  // namespace gpserve::client
