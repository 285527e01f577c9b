#include "core/data/table.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

// Gives each number its spelling, for whatever reads the column as text.
void SpellNumbers(Column& column) {
  column.text.resize(column.numbers.size());
  for (size_t row = 0; const double number : column.numbers) {
    if (!std::isnan(number)) column.text[row] = FormatNumber(number);
    ++row;
  }
}

// Text that is all empty takes the other's type.
void MatchTypes(Column& numbers, Column& text) {
  if (!std::ranges::all_of(text.text, &std::string::empty)) return SpellNumbers(numbers);
  text.numbers.assign(std::exchange(text.text, {}).size(), NAN);
}

void AppendCells(Column& column, Column& tail) {
  if (column.is_text() != tail.is_text())
    column.is_text() ? MatchTypes(tail, column) : MatchTypes(column, tail);
  if (!column.numbers.empty() || !tail.numbers.empty()) {
    for (Column* part : {&column, &tail}) part->numbers.resize(part->size(), NAN);
  }
  column.numbers.insert(column.numbers.end(), tail.numbers.begin(), tail.numbers.end());
  std::ranges::move(tail.text, std::back_inserter(column.text));
  column.verbatim = column.verbatim || tail.verbatim;
}

}  // namespace

absl::StatusOr<Table> Table::Create(std::vector<Column> columns, size_t rows, Notation notation) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("columns", columns.size(), limits::kColumns));
  if (rows == 0 && !columns.empty()) rows = columns.front().size();
  GPSERVE_RETURN_IF_ERROR(CheckLimit("rows", rows, limits::kRows));
  std::unordered_set<std::string_view> names;
  for (Column& column : columns) {
    if (!names.insert(column.name).second) {
      return ColumnError(column.name, "two columns have this name; rename one");
    }
    if (!column.numbers.empty() && column.is_text()) {
      if (column.numbers.size() != column.size())
        return ColumnError(column.name,
                           "it has both numbers and text, but not one of each for "
                           "each row; send one or the other, or fill the gaps");
      SpellNumbers(column);
    }
    if (column.size() != rows) {
      return ColumnError(column.name,
                         absl::StrFormat("it has %d rows but the table has %d; give every column "
                                         "one length, with NaN or empty text for missing values",
                                         column.size(), rows));
    }
  }
  Table table;
  table.columns_ = std::move(columns);
  table.rows_ = rows;
  table.notation_ = std::move(notation);
  return table;
}

absl::Status Table::Append(Table more) {
  if (rows_ == 0 && more.rows_ + more.columns_.size() > 0) std::swap(*this, more);
  if (more.rows_ == 0) return absl::OkStatus();
  GPSERVE_RETURN_IF_ERROR(CheckLimit("rows", rows_ + more.rows_, limits::kRows));

  std::unordered_map<std::string_view, Column*> added;
  for (Column& column : more.columns_) added[column.name] = &column;
  for (const Column& column : columns_) {
    if (!added.contains(column.name))
      return ColumnError(column.name, "a later chunk lacks it; give every chunk the same columns");
  }
  if (added.size() != columns_.size()) {
    return absl::InvalidArgumentError(
        "a later chunk has more columns than the first; give every chunk the same columns");
  }

  for (Column& column : columns_) AppendCells(column, *added[column.name]);
  rows_ += more.rows_;
  return absl::OkStatus();
}

absl::StatusOr<const Column*> Table::Find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name, &Column::name);
  if (found != columns_.end()) return &*found;
  std::vector<std::string_view> names;
  names.reserve(columns_.size());
  for (const Column& column : columns_) names.emplace_back(column.name);
  return ColumnError(name, "the table has no such column" + DidYouMean(name, names));
}

}  // namespace gpserve
