#include "files/batch_reader.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "core/text/amounts.h"
#include "files/cells.h"
#include "files/decimal_mark.h"
#include "files/messages.h"

namespace gpserve::files {
namespace {

// The digits after the point, unless there is an exponent.
std::string_view DecimalsOf(std::string_view number) {
  const size_t point = number.find_last_not_of("0123456789");
  const bool has_point = point != std::string_view::npos && number[point] == '.';
  return has_point ? number.substr(point + 1) : "";
}

// Whether a plain number is spelled as its value would be. Only a workbook's point is sure to be
// decimal.
bool IsRestorable(std::string_view number, bool in_workbook) {
  if (number == "-0") return false;
  return in_workbook ? !DecimalsOf(number).ends_with('0')
                     : number.find_first_of(".eE") == std::string_view::npos;
}

bool RulesOutVersions(std::span<const std::string> numbers) {
  std::set<std::string_view> distinct;
  return std::ranges::any_of(numbers, [&](const std::string& cell) {
    if (cell.empty() || cell == "NA" || !distinct.insert(cell).second) return false;
    return distinct.size() > kMostVersions || (!cell.starts_with('-') && !ReleaseOf(cell));
  });
}

// Fills in the numbers of a column, unless some cell is not a plain one, or all that it has is NA.
bool FillNumbers(std::span<const std::string> cells, bool allow_na, v1::Column& column) {
  bool has_number = false;
  bool has_na = false;
  column.mutable_numbers()->Reserve(static_cast<int>(cells.size()));
  for (const std::string& cell : cells) {
    const bool is_na = allow_na && cell == "NA";
    const std::optional<double> number = cell.empty() || is_na ? NAN : ParsePlainNumber(cell);
    if (!number) return false;
    column.add_numbers(*number);
    has_na = has_na || is_na;
    has_number = has_number || !std::isnan(*number);
  }
  return has_number || !has_na;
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

// Whether plain numbers can do without their spelling, whatever the other batches hold.
bool BatchReader::KeepsMeaning(Column& column, std::span<const std::string> cells) const {
  if (column.packing == Packing::kExact) {
    return std::ranges::all_of(
        cells, [&](const std::string& cell) { return IsRestorable(cell, reader_.is_workbook()); });
  }
  bool is_decimal = reader_.is_workbook();
  bool has_padding = false;  // as 3.10 has; 3.0 is 3 even as a category
  size_t fewest_decimals = SIZE_MAX;
  size_t most_decimals = 0;
  for (const std::string& cell : cells) {
    const size_t point = cell.find('.');
    if (point == std::string::npos) continue;
    const std::string_view decimals = std::string_view(cell).substr(point + 1);
    fewest_decimals = std::min(fewest_decimals, decimals.size());
    most_decimals = std::max(most_decimals, decimals.size());
    has_padding = has_padding || (cell.back() == '0' &&
                                  DecimalsOf(cell).find_first_not_of('0') != std::string::npos);
    is_decimal = is_decimal || !MayGroupThousands(cell);
  }
  if (most_decimals == 0) return true;
  column.rules_out_versions = column.rules_out_versions || RulesOutVersions(cells);
  // Zeros that only fill a fixed number of decimals tell no two amounts apart.
  const bool is_fixed = fewest_decimals == most_decimals && column.rules_out_versions;
  return is_decimal && (!has_padding || is_fixed);
}

void BatchReader::Pack(Column& column, size_t rows, v1::Column& packed) const {
  const std::span<const std::string> cells = std::span(column.cells).first(rows);
  const bool as_text = column.packing == Packing::kText;
  const bool allow_na = column.packing == Packing::kCompact && notation_.not_na().empty();
  if (!as_text && FillNumbers(cells, allow_na, packed) && KeepsMeaning(column, cells)) return;
  packed.clear_numbers();
  for (const std::string& cell : cells) packed.add_text(cell);
  if (as_text || !reader_.is_workbook() || notation_.decimal_mark() == ".") return;
  // A workbook's numbers stay what they are, whatever the decimal mark of its text.
  for (const std::string& cell : cells)
    packed.add_numbers(IsRestorable(cell, true) ? ParsePlainNumber(cell).value_or(NAN) : NAN);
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
  for (Column& column : columns_) {
    v1::Column& values = *batch.table.add_columns();
    values.set_name(column.name);
    Pack(column, batch.lines.size(), values);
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
