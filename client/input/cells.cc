#include "client/input/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace gpserve::client {
namespace {

constexpr auto kMissing = std::to_array<std::string_view>(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "null", "Null", "NULL"});

constexpr auto kDateShapes = std::to_array<std::string_view>(
    {"9/9/9", "9.9.9", "9-9-9", "9 a 9", "9-a-9", "a 9, 9", "a 9 9"});

// The cell with each run of digits as "9" and each run of letters as "a".
std::string Shape(std::string_view cell) {
  std::string shape;
  for (const char byte : cell) {
    const char letter_or_other = absl::ascii_isalpha(byte) ? 'a' : byte;
    const char kind = absl::ascii_isdigit(byte) ? '9' : letter_or_other;
    if (!shape.ends_with(kind)) shape += kind;
  }
  return shape;
}

std::optional<double> ParseWithPoint(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error == std::errc::invalid_argument || end != cell.data() + cell.size()) return std::nullopt;
  // Out of range, from_chars gives nothing; strtod tells zero from infinity.
  return error == std::errc() ? value : std::strtod(std::string(cell).c_str(), nullptr);
}

}  // namespace

bool IsMissing(std::string_view cell) {
  return cell.size() <= 4 && std::ranges::find(kMissing, cell) != kMissing.end();
}

std::optional<double> ParseNumber(std::string_view cell) {
  if (const std::optional<double> value = ParseWithPoint(cell)) return value;
  const size_t comma = cell.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  std::string with_point(cell);
  with_point[comma] = '.';
  return ParseWithPoint(with_point);
}

bool IsTimeOfDay(std::string_view cell) { return cell.size() >= 5 && cell[2] == ':'; }

std::string FormatDate(double days) {
  const absl::Time time = absl::UnixEpoch() + absl::Seconds(std::round(days * 86'400));
  return absl::FormatTime(days == std::floor(days) ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S", time,
                          absl::UTCTimeZone());
}

std::optional<double> ParseDate(std::string_view cell) {
  const bool time_only = IsTimeOfDay(cell);
  if (!time_only && (cell.size() < 10 || cell[4] != '-' || cell[7] != '-')) return std::nullopt;
  const std::string text = (time_only ? "1970-01-01T" : "") + std::string(cell);

  std::string format = "%Y-%m-%d";
  if (text.size() > 10) format += text[10] == 'T' ? "T%H:%M" : " %H:%M";
  if (text.size() > 16 && text[16] == ':') format += ":%E*S";
  if (text.find_first_of("Z+-", 16) != std::string::npos) format += " %Ez";
  absl::Time time;
  if (!absl::ParseTime(format, text, &time, nullptr)) return std::nullopt;
  return absl::FDivDuration(time - absl::UnixEpoch(), absl::Hours(24));
}

bool ResemblesNumber(std::string_view cell) {
  const std::string shape = absl::StrReplaceAll(
      Shape(cell), {{"€", "$"}, {"£", "$"}, {"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}});
  const bool is_range = shape.find('-', shape.find('9')) < shape.rfind('9');
  return shape.find('9') != std::string::npos && !is_range &&
         shape.find_first_not_of("9.,' $%()-") == std::string::npos;
}

bool ResemblesDate(std::string_view cell) {
  const std::string shape = Shape(cell);
  return std::ranges::any_of(kDateShapes, [&](std::string_view date) {
    return shape == date || shape.starts_with(std::string(date) + " 9:9");
  });
}

}  // namespace gpserve::client
