#include "client/input/batch_reader.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "client/input/cells.h"
#include "client/input/decimal_mark.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

// Fills in the numbers of a column, unless some cell is not a plain one, or each could mean
// thousands.
bool Compact(std::span<const std::string> cells, v1::Column& column) {
  bool has_point = false;
  bool is_decimal = false;
  column.mutable_numbers()->Reserve(static_cast<int>(cells.size()));
  for (const std::string& cell : cells) {
    const std::optional<double> number =
        cell.empty() || cell == "NA" ? NAN : ParsePlainNumber(cell);
    if (!number) return false;
    column.add_numbers(*number);
    if (is_decimal || cell.find('.') == std::string::npos) continue;
    has_point = true;
    is_decimal = !MayGroupThousands(cell);
  }
  return is_decimal || !has_point;
}

void Pack(Packing packing, std::span<const std::string> cells, v1::Column& column) {
  const auto is_fraction = [](const std::string& cell) {
    return cell.find_first_of(".eE") != std::string::npos;
  };
  const bool as_text = packing == Packing::kText ||
                       (packing == Packing::kLabels && std::ranges::any_of(cells, is_fraction));
  if (!as_text && Compact(cells, column)) return;
  column.clear_numbers();
  for (const std::string& cell : cells) column.add_text(cell);
}

}  // namespace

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
                         v1::Notation notation)
    : reader_(reader), notation_(std::move(notation)) {
  for (const ColumnPlan& plan : plans) columns_.push_back({plan, reader.IndexOf(plan.name)});
  reader.RequireRows();
  if (notation_.decimal_mark().empty() && (reader.is_workbook() || reader.separator() == ';'))
    notation_.set_decimal_mark(DecimalMarkOf(reader));
}

std::optional<Batch> BatchReader::Next(size_t max_rows, size_t max_bytes) {
  Batch batch;
  batch.first_row = rows_;
  for (size_t bytes = 0;
       batch.lines.size() < max_rows && bytes < max_bytes && reader_.Next(row_);) {
    const size_t row = batch.lines.size();
    batch.lines.push_back(row_.line);
    for (Column& column : columns_) {
      if (column.cells.size() == row) column.cells.emplace_back();
      if (column.packing != Packing::kNothing) column.cells[row] = row_.cells[column.index];
      bytes += std::max(sizeof(double), column.cells[row].size() + 2);
    }
  }
  if (batch.lines.empty()) return std::nullopt;
  for (const Column& column : columns_) {
    v1::Column& values = *batch.table.add_columns();
    values.set_name(column.name);
    Pack(column.packing, std::span(column.cells).first(batch.lines.size()), values);
  }
  rows_ += batch.lines.size();
  batch.table.set_row_count(batch.lines.size());
  if (notation_.ByteSizeLong() > 0) *batch.table.mutable_notation() = notation_;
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

}  // namespace gpserve::client
