#include "files/number_formats.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/text/dates.h"
#include "fmt/format.h"

namespace gpserve::files {
namespace {

constexpr int64_t kMillisecondsInADay = 86'400'000;

std::string Clock(int64_t milliseconds) {
  const int64_t seconds = std::abs(milliseconds) / 1000;
  const int64_t rest = std::abs(milliseconds) % 1000;
  return fmt::format("{}{:02}:{:02}:{:02}{}", milliseconds < 0 ? "-" : "", seconds / 3600,
                     seconds / 60 % 60, seconds % 60, rest == 0 ? "" : fmt::format(".{:03}", rest));
}

}  // namespace

Look LookOfBuiltIn(size_t id) {
  const auto in = [&](size_t first, size_t last) { return id >= first && id <= last; };
  if (in(9, 10) || in(67, 68)) return Look::kPercent;
  if (id == 46 || id == 79) return Look::kDuration;
  if (in(18, 21) || in(32, 33) || in(45, 47) || in(75, 76) || id == 78 || id == 80)
    return Look::kClock;
  return in(14, 22) || in(27, 36) || in(50, 58) || in(71, 81) ? Look::kDate : Look::kNumber;
}

Look LookOfCode(std::string_view code) {
  std::string signs;  // without literal text, colours and locales
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '"' || code[i] == '[') {
      const size_t end = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
      if (code[i] == '[' && end > i + 1 && code.find_first_not_of("hHmMsS", i + 1) == end)
        return Look::kDuration;
      i = end;
    } else if (code[i] == '\\' || code[i] == '_' || code[i] == '*') {
      ++i;
    } else {
      signs += absl::ascii_tolower(code[i]);
    }
  }
  if (signs.find_first_of("yd") != std::string::npos) return Look::kDate;
  if (signs.find_first_of("hs") != std::string::npos) return Look::kClock;
  if (absl::StrContains(signs, "mm")) return Look::kDate;
  return absl::StrContains(signs, '%') ? Look::kPercent : Look::kNumber;
}

std::string Shown(double number, Look look, bool counts_from_1904) {
  constexpr double kLastDay = 2'958'465;  // the end of the year 9999
  constexpr double kLongestOnAClock =
      1000;  // Beyond so many days it is a date that shows its time.
  if (look == Look::kPercent) return fmt::format("{:.15g}%", 100 * number);
  if (look == Look::kNumber || std::abs(number) > kLastDay) return fmt::format("{}", number);
  const int64_t milliseconds = std::llround(kMillisecondsInADay * number);
  const bool lacks_day = number < 1 && (counts_from_1904 ? number > 0 : number >= 0);
  if (look == Look::kDuration || lacks_day || (look == Look::kClock && number < kLongestOnAClock))
    return Clock(milliseconds);
  const double day = std::floor(static_cast<double>(milliseconds) / kMillisecondsInADay);
  const int64_t time = milliseconds - (std::llround(day) * kMillisecondsInADay);
  // Day 60 is the 29th of February 1900, a date that exists only in spreadsheets.
  const double day_zero = counts_from_1904 ? -24'107 : -25'569 + (day > 0 && day < 60 ? 1 : 0);
  return FormatDate(day_zero + day) + (time == 0 ? "" : " " + Clock(time));
}

}  // namespace gpserve::files
