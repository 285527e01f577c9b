#include "files/cells.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"

namespace gpserve::files {
namespace {

std::optional<double> ParseWithPoint(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error == std::errc::invalid_argument || end != cell.data() + cell.size()) return std::nullopt;
  // Out of range, from_chars gives nothing; strtod tells zero from infinity.
  return error == std::errc() ? value : std::strtod(std::string(cell).c_str(), nullptr);
}

}  // namespace

std::optional<double> ParsePlainNumber(std::string_view cell) {
  const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
  if (digits.empty() || !absl::ascii_isdigit(digits.front()) ||
      (digits.size() > 1 && digits[0] == '0' && digits[1] != '.'))
    return std::nullopt;
  const std::optional<double> value = ParseWithPoint(cell);
  const bool is_whole = digits.find_first_of(".eE") == std::string_view::npos;
  return value && std::abs(*value) < (is_whole ? 0x1p53 : INFINITY) ? value : std::nullopt;
}

bool MayGroupThousands(std::string_view number) {
  number.remove_prefix(number.starts_with('-') ? 1 : 0);
  const size_t point = number.find('.');
  return point <= 3 && number.size() == point + 4 && !number.starts_with('0');
}

std::optional<double> ParseNumber(std::string_view text) {
  if (const std::optional<double> value = ParseWithPoint(text)) return value;
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  std::string with_point(text);
  with_point[comma] = '.';
  return ParseWithPoint(with_point);
}

}  // namespace gpserve::files
