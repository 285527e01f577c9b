#include "files/batch_reader.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "files/cells.h"
#include "files/decimal_mark.h"
#include "files/messages.h"

namespace gpserve::files {
namespace {

// Fills in the numbers of a column, unless some cell is not a plain one or their spelling may
// matter: each could mean thousands, or 3.10 stands beside 3.9, or all that it has is NA.
bool Compact(std::span<const std::string> cells, bool allow_na, bool is_decimal,
             v1::Column& column) {
  bool has_number = false;
  bool has_na = false;
  size_t fewest_decimals = SIZE_MAX;
  bool has_padding = false;
  column.mutable_numbers()->Reserve(static_cast<int>(cells.size()));
  for (const std::string& cell : cells) {
    const bool is_na = allow_na && cell == "NA";
    const std::optional<double> number = cell.empty() || is_na ? NAN : ParsePlainNumber(cell);
    if (!number) return false;
    column.add_numbers(*number);
    has_na = has_na || is_na;
    has_number = has_number || !std::isnan(*number);
    const size_t point = cell.find('.');
    if (point == std::string::npos) continue;
    const size_t decimals = cell.size() - point - 1;
    fewest_decimals = std::min(fewest_decimals, decimals);
    has_padding = has_padding || (decimals == 2 && cell.back() == '0');
    is_decimal = is_decimal || !MayGroupThousands(cell);
  }
  const bool may_be_versions = has_padding && fewest_decimals == 1;
  return (is_decimal || fewest_decimals == SIZE_MAX) && !may_be_versions && (has_number || !has_na);
}

// A column that has numbers in one part and text in another ends with both, of one length.
void AppendColumn(v1::Column& column, int rows, v1::Column& more, int more_rows) {
  for (const auto& [part, length] : {std::pair(&column, rows), {&more, more_rows}}) {
    if (column.numbers_size() + more.numbers_size() > 0)
      part->mutable_numbers()->Resize(length, NAN);
    while (column.text_size() + more.text_size() > 0 && part->text_size() < length)
      part->add_text();
  }
  column.MergeFrom(more);
}

}  // namespace

void AppendRows(v1::Table& table, v1::Table more) {
  if (table.row_count() == 0) return table.Swap(&more);
  const auto rows = static_cast<int>(table.row_count());
  for (int k = 0; v1::Column & column : *more.mutable_columns())
    AppendColumn(*table.mutable_columns(k++), rows, column, static_cast<int>(more.row_count()));
  for (v1::BadRow& bad : *more.mutable_bad_rows()) bad.set_row(bad.row() + rows);
  table.mutable_bad_rows()->MergeFrom(more.bad_rows());
  table.set_row_count(rows + more.row_count());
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
                         v1::Notation notation)
    : reader_(reader), notation_(std::move(notation)) {
  for (const ColumnPlan& plan : plans) columns_.push_back({plan, reader.IndexOf(plan.name)});
  reader.RequireRows();
  if (notation_.decimal_mark().empty() && (reader.is_workbook() || reader.separator() == ';'))
    notation_.set_decimal_mark(DecimalMarkOf(reader));
}

void BatchReader::Pack(Packing packing, std::span<const std::string> cells,
                       v1::Column& column) const {
  const auto is_fraction = [](const std::string& cell) {
    return cell.find_first_of(".eE") != std::string::npos;
  };
  const bool as_text = packing == Packing::kText ||
                       (packing == Packing::kLabels && std::ranges::any_of(cells, is_fraction));
  if (!as_text && Compact(cells, notation_.not_na().empty(), reader_.is_workbook(), column)) return;
  column.clear_numbers();
  for (const std::string& cell : cells) column.add_text(cell);
}

std::optional<Batch> BatchReader::Next(size_t max_rows, size_t max_bytes) {
  Batch batch;
  batch.first_row = rows_;
  for (size_t bytes = 0;
       batch.lines.size() < max_rows && bytes < max_bytes && reader_.Next(row_);) {
    const size_t row = batch.lines.size();
    batch.lines.push_back(row_.line);
    if (!row_.fault.empty()) {
      v1::BadRow& bad = *batch.table.add_bad_rows();
      bad.set_row(row + 1);
      bad.set_reason(row_.fault);
    }
    bytes += 1 + row_.fault.size();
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

}  // namespace gpserve::files
