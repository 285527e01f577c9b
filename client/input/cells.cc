#include "client/input/cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "unicode/bytestream.h"
#include "unicode/normalizer2.h"

namespace gpserve::client {
namespace {

std::optional<double> ParseWithPoint(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error == std::errc::invalid_argument || end != cell.data() + cell.size()) return std::nullopt;
  // Out of range, from_chars gives nothing; strtod tells zero from infinity.
  return error == std::errc() ? value : std::strtod(std::string(cell).c_str(), nullptr);
}

// Refuses 1,000, which may be one or a thousand.
std::optional<double> ParseUnambiguous(std::string_view text) {
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  if (with_point != text && MayGroupThousands(with_point)) return std::nullopt;
  return ParseWithPoint(with_point);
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

std::string FormatDate(double days) {
  const absl::Time time = absl::UnixEpoch() + absl::Seconds(std::round(days * 86'400));
  return absl::FormatTime(days == std::floor(days) ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S", time,
                          absl::UTCTimeZone());
}

std::optional<double> ParseDate(std::string_view text) {
  for (const char* day : {"%Y-%m-%d", "%Y-%m-%dT", "%Y-%m-%d ", ""}) {
    for (const char* clock : {"", "%H:%M", "%H:%M:%E*S", "%H:%M %Ez", "%H:%M:%E*S %Ez"}) {
      absl::Time time;
      if (text.size() >= 5 && absl::ascii_isdigit(text.front()) &&
          absl::ParseTime(std::string(day) + clock, std::string(text), &time, nullptr))
        return absl::FDivDuration(time - absl::UnixEpoch(), absl::Hours(24));
    }
  }
  return std::nullopt;
}

std::optional<std::pair<double, double>> ParseEnds(std::string_view text) {
  // A time of day has colons of its own.
  for (size_t colon = text.find(':'); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    for (const auto parse : {ParseUnambiguous, ParseDate}) {
      const std::optional<double> from = parse(text.substr(0, colon));
      const std::optional<double> to = parse(text.substr(colon + 1));
      if (from && to) return std::pair(*from, *to);
    }
  }
  return std::nullopt;
}

std::string FoldedName(std::string_view name) {
  UErrorCode error = U_ZERO_ERROR;
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  icu::Normalizer2::getNFKCCasefoldInstance(error)->normalizeUTF8(
      0, {name.data(), static_cast<int32_t>(name.size())}, sink, nullptr, error);
  absl::RemoveExtraAsciiWhitespace(&folded);
  return folded;
}

}  // namespace gpserve::client
