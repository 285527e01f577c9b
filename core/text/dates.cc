#include "core/text/dates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

using Words = std::vector<absl::string_view>;

constexpr double kSecondsInADay = 86'400;
constexpr size_t kLongestCell = 64;

constexpr auto kMonths = std::to_array<absl::string_view>(
    {"january", "february", "march", "april", "may", "june", "july", "august", "september",
     "october", "november", "december"});
constexpr auto kWeekdays = std::to_array<absl::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

absl::string_view View(std::string_view text) { return {text.data(), text.size()}; }

// The place, from 1, of the name that a word of three letters or more begins; or else 0.
template <typename Names>
int PlaceAmong(const Names& names, absl::string_view word) {
  const auto name = std::ranges::find_if(names, [&](absl::string_view each) {
    return word.size() >= 3 && absl::StartsWithIgnoreCase(each, word);
  });
  return name == names.end() ? 0 : static_cast<int>(name - names.begin()) + 1;
}

// The value of so many digits, or else -1.
int Whole(absl::string_view word, size_t fewest, size_t most) {
  int value = 0;
  const bool digits = word.size() >= fewest && word.size() <= most &&
                      std::ranges::all_of(word, absl::ascii_isdigit);
  return digits && absl::SimpleAtoi(word, &value) ? value : -1;
}

std::optional<double> DayOf(absl::string_view year_text, int month, absl::string_view day_text,
                            int first_year = 0) {
  for (const char* ending : {"st", "nd", "rd", "th"}) absl::ConsumeSuffix(&day_text, ending);
  const int day = Whole(day_text, 1, 2);
  int year = Whole(year_text, 4, 4);
  if (const int last_two = Whole(year_text, 2, 2); last_two >= 0)
    year = first_year + ((last_two + 10'000 - first_year) % 100);
  const absl::CivilDay date(year, month, day);
  if (year < 1 || date.month() != month || date.day() != day) return std::nullopt;
  return static_cast<double>(date - absl::CivilDay(1970, 1, 1));
}

// A month alone stands for its first day.
std::optional<double> ParseMonth(const Words& words, absl::string_view text) {
  const bool year_first = Whole(words[0], 4, 4) > 0;
  const absl::string_view year = words[year_first ? 0 : 1];
  const absl::string_view month = words[year_first ? 1 : 0];
  if (Whole(year, 4, 4) < 0) return std::nullopt;
  if (const int named = PlaceAmong(kMonths, month)) return DayOf(year, named, "1");
  // 2024.01 is a number.
  return text.find_first_of("-/") == absl::string_view::npos ? std::nullopt
                                                             : DayOf(year, Whole(month, 2, 2), "1");
}

std::optional<double> ParseDay(absl::string_view text, std::string_view order, int first_year) {
  Words words = absl::StrSplit(text, absl::ByAnyChar("-/., "), absl::SkipEmpty());
  if (!words.empty() && PlaceAmong(kWeekdays, words.front()) > 0) words.erase(words.begin());
  if (words.size() == 2) return ParseMonth(words, text);
  if (words.size() != 3) return std::nullopt;
  const auto day_of = [&](size_t year, int month, size_t day) {
    return DayOf(words[year], month, words[day], first_year);
  };
  if (const int month = PlaceAmong(kMonths, words[0])) return day_of(2, month, 1);
  const int named = PlaceAmong(kMonths, words[1]);
  if (named == 0 && text.find_first_of(", ") != absl::string_view::npos) return std::nullopt;
  const int middle = named > 0 ? named : Whole(words[1], 1, 2);
  if (Whole(words[0], 4, 4) >= 0 || order == "ymd") return day_of(0, middle, 2);
  if (named > 0) return day_of(2, named, 0);
  // 1.2.10 is a version.
  if (absl::StrContains(text, '.') && text.size() < 8) return std::nullopt;
  if (order == "dmy") return day_of(2, middle, 0);
  return order == "mdy" ? day_of(2, Whole(words[0], 1, 2), 1) : std::nullopt;
}

// Hours, minutes and perhaps seconds, and perhaps AM or PM, in days.
std::optional<double> ParseClock(absl::string_view text) {
  const bool after_noon = absl::EndsWithIgnoreCase(text, "pm");
  const bool twelve_hours = after_noon || absl::EndsWithIgnoreCase(text, "am");
  if (twelve_hours) text = View(Trimmed({text.data(), text.size() - 2}));
  const bool dotted = !absl::StrContains(text, ':');
  const Words parts = absl::StrSplit(text, dotted ? '.' : ':');
  if (parts.size() < (dotted ? 3 : 2) || parts.size() > 3) return std::nullopt;
  int hours = Whole(parts[0], 1, dotted ? 2 : 5);
  const int minutes = Whole(parts[1], 2, 2);
  double seconds = 0;
  if (parts.size() == 3 &&
      (Whole(parts[2].substr(0, 2), 2, 2) < 0 ||
       !absl::SimpleAtod(absl::StrReplaceAll(parts[2], {{",", "."}}), &seconds)))
    return std::nullopt;
  if (hours < 0 || minutes < 0 || minutes > 59 || seconds >= 61 || (twelve_hours && hours > 12))
    return std::nullopt;
  if (twelve_hours) hours = (hours % 12) + (after_noon ? 12 : 0);
  return ((hours * 3600.0) + (minutes * 60) + seconds) / kSecondsInADay;
}

std::optional<double> ParseByPattern(const std::string& pattern, absl::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(pattern, text, &time, nullptr)) return std::nullopt;
  const double days = absl::FDivDuration(time - absl::UnixEpoch(), absl::Hours(24));
  return std::isfinite(days) ? std::optional(days) : std::nullopt;
}

// The time of a date, less the offset of its zone.
std::optional<double> ParseClockAndZone(absl::string_view text) {
  absl::ConsumeSuffix(&text, "UTC") || absl::ConsumeSuffix(&text, "GMT");
  const size_t zone = std::min(text.find_first_of("Zz+-"), text.size());
  const std::optional<double> clock = ParseClock(absl::StripAsciiWhitespace(text.substr(0, zone)));
  const std::optional<double> shift =
      zone < text.size() ? ParseByPattern("%Ez", text.substr(zone)) : 0;
  return clock && *clock <= 1 && shift ? std::optional(*clock + *shift) : std::nullopt;
}

// 20240301T060000Z with its dashes and colons. Any other text gives nothing.
std::optional<std::string> Extended(absl::string_view text) {
  if (text.size() < 13 || Whole(text.substr(0, 8), 8, 8) < 0 ||
      absl::ascii_toupper(text[8]) != 'T' || Whole(text.substr(9, 4), 4, 4) < 0)
    return std::nullopt;
  std::string extended(text);
  if (Whole(text.substr(13, 2), 2, 2) >= 0) extended.insert(13, 1, ':');
  return extended.insert(11, 1, ':').insert(6, 1, '-').insert(4, 1, '-');
}

}  // namespace

std::optional<double> ParseDate(std::string_view cell, std::string_view format, int first_year) {
  absl::string_view text = View(Trimmed(cell));
  if (text.size() > kLongestCell) return std::nullopt;
  if (format.find('%') != std::string_view::npos) {
    if (const std::optional<double> days = ParseByPattern(std::string(format), text)) return days;
  }
  const std::optional<std::string> extended = Extended(text);
  if (extended) text = *extended;
  const size_t colon = text.find(':');
  if (colon == absl::string_view::npos) return ParseDay(text, format, first_year);
  const size_t gap = text.find_last_of(" Tt", colon);
  if (gap == absl::string_view::npos) return std::nullopt;
  const std::optional<double> day =
      ParseDay(absl::StripSuffix(text.substr(0, gap), ","), format, first_year);
  const std::optional<double> time = ParseClockAndZone(text.substr(gap + 1));
  return day && time ? std::optional(*day + *time) : std::nullopt;
}

int YearOf(double days) {
  return static_cast<int>((absl::CivilDay(1970, 1, 1) + std::lround(std::floor(days))).year());
}

std::array<CalendarDay, 3> CalendarDaysOf(double days) {
  constexpr double kFarthest = 1e9;
  const absl::CivilDay date =
      absl::CivilDay(1970, 1, 1) + std::lround(std::floor(std::clamp(days, -kFarthest, kFarthest)));
  const auto from_end = static_cast<int>(date - absl::CivilDay(absl::CivilMonth(date) + 1));
  return {{{date.month(), date.day()}, {0, date.day()}, {0, from_end}}};
}

std::optional<double> DateOfDigits(double digits) {
  if (digits < 19'000'101 || digits > 21'001'231 || digits != std::floor(digits))
    return std::nullopt;
  const auto whole = static_cast<int>(digits);
  return DayOf(std::to_string(whole / 10'000), whole / 100 % 100, std::to_string(whole % 100));
}

std::optional<double> OffsetOf(std::string_view cell) {
  const absl::string_view text = View(Trimmed(cell));
  const size_t sign = text.find_first_of("+-", text.find(':'));
  const std::optional<double> shift =
      sign < text.size() ? ParseByPattern("%Ez", text.substr(sign)) : std::nullopt;
  return shift ? std::optional(-*shift) : std::nullopt;
}

bool IsPlainDate(std::string_view cell) { return ParseDate(cell, "").has_value(); }

std::optional<double> ParseTime(std::string_view cell) {
  const absl::string_view text = View(Trimmed(cell));
  if (text.size() > kLongestCell) return std::nullopt;
  const Words words = absl::StrSplit(text, absl::ByAnyChar(" ,+"), absl::SkipEmpty());
  int days = 0;
  if (words.size() < 2 || (words[1] != "day" && words[1] != "days")) {
    const std::optional<double> clock = ParseClock(absl::StripPrefix(text, "-"));
    if (!clock) return ParseClockAndZone(text);
    return absl::StartsWith(text, "-") ? -*clock : *clock;
  }
  if (words.size() > 3 || !absl::SimpleAtoi(words[0], &days)) return std::nullopt;
  const std::optional<double> rest = words.size() == 3 ? ParseClock(words[2]) : 0;
  return rest ? std::optional(days + *rest) : std::nullopt;
}

std::string FormatDate(double days) {
  const absl::Time time = absl::UnixEpoch() + absl::Seconds(std::round(days * kSecondsInADay));
  return absl::FormatTime(days == std::floor(days) ? "%E4Y-%m-%d" : "%E4Y-%m-%d %H:%M:%S", time,
                          absl::UTCTimeZone());
}

}  // namespace gpserve
