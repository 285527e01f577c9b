// What single cells mean, against writers that share no code with the readers.

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "core/math/random.h"
#include "core/text/amounts.h"
#include "core/text/dates.h"
#include "core/text/spelling.h"
#include "gmock/gmock.h"

namespace gpserve {
namespace {

std::string Written(uint64_t cents, const std::string& separator, char mark) {
  std::string whole = std::to_string(cents / 100);
  for (size_t end = whole.size(); end > 3; end -= 3) whole.insert(end - 3, separator);
  return absl::StrFormat("%s%c%02d", whole, mark, cents % 100);
}

TEST(Amounts, ReadBackHoweverTheyAreWritten) {
  Random random(1);
  const std::vector<std::tuple<std::string, std::string, double>> dresses = {
      {"", "", 1},    {"+", "", 1},    {"-", "", -1},   {"\u2212", "", -1}, {"$", "", 1},
      {"-$", "", -1}, {"$-", "", -1},  {"($", ")", -1}, {"$(", ")", -1},    {"", "\u00A0€", 1},
      {"R$ ", "", 1}, {"", " EUR", 1}, {" ", " %", 1}};
  for (int round = 0; round < 2000; ++round) {
    const uint64_t cents = random.Bits() >> (20 + random.Below(44));
    const char mark = round % 2 == 0 ? '.' : ',';
    const std::vector<std::string> separators = {"", mark == '.' ? "," : ".", " ", "'", "\u202F"};
    const auto& [before, after, sign] = dresses[random.Below(dresses.size())];
    const std::string cell = absl::StrFormat(
        "%s%s%s", before, Written(cents, separators[random.Below(separators.size())], mark), after);
    EXPECT_DOUBLE_EQ(ParseAmount(cell, mark).value_or(Amount{NAN}).value,
                     sign * static_cast<double>(cents) / 100)
        << cell;
  }
  EXPECT_EQ(ParseAmount("₹12,34,567", '.').value_or(Amount{}).value, 1'234'567);
  EXPECT_EQ(ParseAmount("-.5e-1", '.').value_or(Amount{}).value, -0.05);
}

TEST(Amounts, AreNotFoundInCodesRangesOrSlips) {
  for (const char* cell :
       {"",         "-",     "A1",        "10-19", "1 2", "14.6 9", "1,23", "0,123",
        "1234,567", "1.2.3", "36 months", "< 1",   "%5",  "$5%",    "--5",  "(5",
        "ALL-7",    "XYZ 5", "1e999",     "0x10",  "inf", "5e"})
    EXPECT_FALSE(ParseAmount(cell, '.')) << cell;
}

TEST(Dates, ReadBackInEveryUsualFormat) {
  Random random(2);
  const std::vector<std::pair<std::string, std::string>> days = {
      {"%Y-%m-%d", ""},    {"%Y/%m/%d", "dmy"},  {"%d/%m/%Y", "dmy"}, {"%d.%m.%y", "dmy"},
      {"%m/%d/%Y", "mdy"}, {"%m-%d-%y", "mdy"},  {"%y/%m/%d", "ymd"}, {"%e %b %Y", ""},
      {"%d-%b-%y", "mdy"}, {"%B %e, %Y", "dmy"}, {"%A, %d %B %Y", ""}};
  const std::vector<std::pair<std::string, int>> clocks = {
      {"", 86'400}, {" %H:%M", 60}, {"T%H:%M:%SZ", 1}, {" %I:%M:%S %p", 1}};
  for (int round = 0; round < 2000; ++round) {
    const auto& [day, order] = days[random.Below(days.size())];
    const auto& [clock, step] = clocks[random.Below(clocks.size())];
    const auto seconds = static_cast<int64_t>(random.Below(3'000'000'000U / step)) * step;
    const std::string cell =
        absl::FormatTime(day + clock, absl::FromUnixSeconds(seconds), absl::UTCTimeZone());
    EXPECT_NEAR(ParseDate(cell, order).value_or(NAN), static_cast<double>(seconds) / 86'400, 1e-9)
        << cell;
  }
}

TEST(Dates, HeedZonesMonthsAndPatterns) {
  EXPECT_EQ(ParseDate("1970-01-02T06:00:00+06:00", ""), 1);
  EXPECT_EQ(ParseDate("1969-12-31T18:00-06:00", ""), 0);
  EXPECT_EQ(ParseDate("1970-01-02 12:00:00.000 UTC", ""), 1.5);
  for (const char* cell : {"1970-01-02t06:00:00z", "19700102T060000Z", "19700102T0700+0100"})
    EXPECT_NEAR(ParseDate(cell, "").value_or(NAN), 1.25, 1e-12) << cell;
  EXPECT_EQ(ParseDate("1970-01-01 00:00:00,5", ""), 0.5 / 86'400);
  EXPECT_EQ(ParseDate("Feb 1970", ""), 31);
  EXPECT_EQ(ParseDate("1970-02", ""), 31);
  EXPECT_EQ(ParseDate("3rd January 1970", ""), 2);
  EXPECT_EQ(ParseDate("day 03 of 01, 1970", "day %d of %m, %Y"), 2);
  for (const char* cell : {"2024-02-30", "31/04/2024", "1.2.10", "2024.01", "735-739", "45000",
                           "1/2", "2024-01-01 25:00"})
    EXPECT_FALSE(ParseDate(cell, "dmy")) << cell;
  EXPECT_EQ(FormatDate(1.5), "1970-01-02 12:00:00");
}

TEST(Times, AreInDays) {
  for (const char* cell :
       {"18:00", "18:00:00", "6:00 PM", "18.00.00", "0 days 18:00:00", "19:00+01:00"})
    EXPECT_NEAR(ParseTime(cell).value_or(NAN), 0.75, 1e-12) << cell;
  EXPECT_EQ(ParseTime("12:00 AM"), 0);
  EXPECT_EQ(ParseTime("36:00:00"), 1.5);
  EXPECT_EQ(ParseTime("-36:00:00"), -1.5);
  EXPECT_EQ(ParseTime("-1 days +18:00:00"), -0.25);
  EXPECT_FALSE(ParseTime("2:1"));
}

TEST(Spelling, IgnoresSpacingAndUnicodeFormAndThenCase) {
  EXPECT_EQ(Tidied(" Sa\u0303o \u00A0Paulo\t"), "São Paulo");
  EXPECT_EQ(Folded("SA\u0303O PAULO"), "são paulo");
  EXPECT_EQ(Tidied("1.00"), "1");
  for (const char* kept : {"007", "1.10", "1.", ".0", "v1.0"}) EXPECT_EQ(Tidied(kept), kept);
}

}  // namespace
}  // namespace gpserve
