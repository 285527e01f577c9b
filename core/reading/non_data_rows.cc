#include "core/reading/non_data_rows.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/text/spelling.h"

namespace gpserve {
namespace {

constexpr size_t kFewestRows = 4;

bool LabelsATotal(const Column& column) {
  return column.is_text() && SpellsTotal(column.text.back()) &&
         std::ranges::count(column.text, column.text.back()) == 1;
}

}  // namespace

std::vector<bool> FindNonDataRows(const std::vector<Column>& columns, size_t rows) {
  std::vector<bool> non_data(rows);
  if (rows < kFewestRows || columns.size() < 2) return non_data;
  // Columns that are ignored may come empty, and pandas renames those whose names repeat.
  std::vector<size_t> echoes(rows);
  size_t filled = 0;
  for (const Column& column : columns) {
    filled += column.is_text() ? 1 : 0;
    const std::string_view name = Trimmed(column.name);
    for (size_t row = 0; const std::string& cell : column.text)
      echoes[row++] += Trimmed(cell) == name ? 1 : 0;
  }
  // Indicators such as a column "tea" that holds "tea" echo their names too, but often.
  const auto is_header = [&](size_t count) { return count >= 2 && 4 * count >= 3 * filled; };
  const bool has_numbers = std::ranges::any_of(columns, [&](const Column& column) {
    return !column.is_text() &&
           std::ranges::any_of(column.numbers, [](double value) { return !std::isnan(value); });
  });
  if (!has_numbers && 4 * static_cast<size_t>(std::ranges::count_if(echoes, is_header)) <= rows &&
      std::ranges::all_of(echoes, [&](size_t count) { return count == 0 || is_header(count); }))
    std::transform(echoes.begin(), echoes.end(), non_data.begin(), is_header);
  if (std::ranges::any_of(columns, LabelsATotal)) non_data.back() = true;
  return non_data;
}

bool RunningSums::AddAndCheckLast(const Table& rows) {
  if (rows.rows() == 0) return false;
  rows_ += rows.rows();
  size_t filled = 0;
  size_t sums = 0;
  for (const Column& column : rows.columns()) {
    if (column.is_text()) {
      filled += column.text.back().empty() ? 0 : 1;
      continue;
    }
    Sum& sum = sums_[column.name];
    for (const double value : std::span(column.numbers).first(column.size() - 1)) sum.Add(value);
    const double last = column.numbers.back();
    filled += std::isnan(last) ? 0 : 1;
    sums += sum.terms >= 3 && std::abs(sum.value - last) < 1e-4 * std::abs(last) ? 1 : 0;
    sum.Add(last);
  }
  // One column may double by itself.
  const bool has_blank = filled < rows.columns().size();
  return rows_ > kFewestRows && sums >= (has_blank ? 1 : 2) && 2 * sums >= filled;
}

void RunningSums::Sum::Add(double term) {
  if (std::isnan(term) || term == 0) return;
  value += term;
  ++terms;
}

void DropNonDataRows(const std::vector<bool>& non_data, Table& table,
                     std::vector<std::string>& warnings) {
  std::vector<size_t> kept;
  for (size_t row = 0; row < non_data.size(); ++row) {
    if (!non_data[row]) kept.push_back(row);
  }
  if (kept.size() == non_data.size() && RunningSums().AddAndCheckLast(table)) kept.pop_back();
  const size_t count = non_data.size() - kept.size();
  if (count == 0) return;
  warnings.push_back(count == 1 ? "one row holds totals or repeats the header, and was left out"
                                : std::to_string(count) +
                                      " rows hold totals or repeat the header, and were left out");
  table = table.WithRows(kept);
}

}  // namespace gpserve
