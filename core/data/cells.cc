#include "core/data/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/numbers.h"
#include "core/data/errors.h"

namespace gpserve {

std::optional<double> ParseNumber(std::string_view text) {
  double value = 0;
  if (absl::SimpleAtod({text.data(), text.size()}, &value) && std::isfinite(value)) return value;
  return std::nullopt;
}

std::string FormatNumber(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) {
    return std::to_string(static_cast<int64_t>(value));
  }
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

absl::StatusOr<Numbers> Numbers::Of(const Column& column, uint64_t first_row) {
  if (!column.is_text()) {
    const auto wild = std::ranges::find_if(column.numbers, [](double v) { return std::isinf(v); });
    if (wild == column.numbers.end()) return Numbers(&column.numbers);
    return CellError(column.name, first_row + static_cast<size_t>(wild - column.numbers.begin()),
                     "the value is infinite; give a finite number, or leave it missing");
  }
  std::vector<double> values(column.size(), NAN);
  for (size_t row = 0; row < values.size(); ++row) {
    const std::string& cell = column.text[row];
    if (cell.empty()) continue;
    const std::optional<double> value = ParseNumber(cell);
    if (!value) {
      return CellError(column.name, first_row + row,
                       Quoted(cell) + " is not a finite number; correct it, or leave it missing");
    }
    values[row] = *value;
  }
  return Numbers(std::move(values));
}

}  // namespace gpserve
