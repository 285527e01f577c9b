#include "files/decimal_mark.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/text/amounts.h"
#include "files/cells.h"

namespace gpserve::files {
namespace {

// Whether some column has text such as 7,722 among its numbers.
bool HasCommaInDoubt(RowReader& reader) {
  std::vector<bool> has_number(reader.header().size());
  std::vector<bool> has_doubt(reader.header().size());
  for (const Row& row : reader.Sample()) {
    for (size_t k = 0; k < row.cells.size(); ++k) {
      const std::string& cell = row.cells[k];
      has_number[k] = has_number[k] || ParsePlainNumber(cell);
      has_doubt[k] = has_doubt[k] || (cell.find(',') != std::string::npos &&
                                      ParseAmount(cell, '.') && ParseAmount(cell, ','));
      if (has_number[k] && has_doubt[k]) return true;
    }
  }
  return false;
}

}  // namespace

std::string DecimalMarkOf(RowReader& reader) {
  if (reader.is_workbook()) return HasCommaInDoubt(reader) ? "" : ".";
  // Spreadsheets separate with semicolons exactly where the comma is decimal.
  const bool semicolons = reader.separator() == ';';
  const auto has_decimal_comma = [&](std::string cell) {
    const size_t comma = cell.rfind(',');
    if (comma == std::string::npos || comma + 1 == cell.size() ||
        !absl::ascii_isdigit(cell[comma + 1]))
      return false;
    const size_t decimals =
        std::min(cell.find_first_not_of("0123456789", comma + 1), cell.size()) - comma - 1;
    const bool is_number = ParseNumber(cell).has_value();
    cell[comma] = '.';
    return semicolons ? is_number : decimals != 3 || (is_number && !MayGroupThousands(cell));
  };
  const bool seen = std::ranges::any_of(reader.Sample(), [&](const Row& row) {
    return std::ranges::any_of(row.cells, has_decimal_comma);
  });
  if (semicolons) return seen ? "," : "";
  return reader.separator() == ',' && !seen ? "." : "";
}

}  // namespace gpserve::files
