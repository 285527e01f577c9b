#include "files/decimal_mark.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "files/cells.h"

namespace gpserve::files {

std::string DecimalMarkOf(RowReader& reader) {
  if (reader.is_workbook()) return ".";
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
