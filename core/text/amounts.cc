#include "core/text/amounts.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/text/spelling.h"
#include "unicode/uchar.h"
#include "unicode/ucurr.h"
#include "unicode/unistr.h"

namespace gpserve {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool Consume(std::string_view& text, std::initializer_list<std::string_view> starts) {
  const auto* start =
      std::ranges::find_if(starts, [&](auto each) { return text.starts_with(each); });
  if (start != starts.end()) text.remove_prefix(start->size());
  return start != starts.end();
}

bool ConsumeMinus(std::string_view& text) { return Consume(text, {"-", "\u2212"}); }

// A sign such as $ or R$, or a code such as EUR.
bool IsCurrency(std::string_view text) {
  constexpr size_t kLongest = 6;
  if (text.size() > kLongest) return false;
  auto letters = icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
  const auto capitals = std::ranges::find_if_not(text, absl::ascii_isupper) - text.begin();
  if (letters.length() == capitals + 1)
    return u_charType(letters[letters.length() - 1]) == U_CURRENCY_SYMBOL;
  UErrorCode error = U_ZERO_ERROR;
  return capitals == 3 && text.size() == 3 &&
         ucurr_isAvailable(letters.getTerminatedBuffer(), U_DATE_MIN, U_DATE_MAX, &error) != 0;
}

// Digits in groups, and then any fraction and exponent. Groups are of three, or in India of two
// before the last.
std::optional<Amount> ParseDigits(std::string_view text, char decimal_mark) {
  const std::string_view other_mark = decimal_mark == '.' ? "," : ".";
  Amount amount;
  std::string plain;
  const auto take_group = [&] {
    const size_t count = std::min(text.find_first_not_of(kDigits), text.size());
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  size_t group = take_group();
  const bool may_group = group >= 1 && group <= 3 && plain.front() != '0';
  for (bool first = true; may_group; first = false) {
    const bool by_mark = text.starts_with(other_mark);
    if (!Consume(text, {other_mark, " ", "'", "\u2019", "\u00A0", "\u202F"})) {
      if (!first && group != 3) return std::nullopt;
      break;
    }
    amount.grouped = amount.grouped || by_mark;
    group = take_group();
    if (group != 3 && (group != 2 || !by_mark)) return std::nullopt;
  }
  amount.fractional = Consume(text, {{&decimal_mark, 1}});
  if (amount.fractional) plain += '.';
  plain += text;
  if (text.find_first_not_of("0123456789eE+-") != std::string_view::npos ||
      !absl::SimpleAtod(plain, &amount.value) || !std::isfinite(amount.value))
    return std::nullopt;
  return amount;
}

}  // namespace

std::optional<Amount> ParseAmount(std::string_view cell, char decimal_mark) {
  cell = Trimmed(cell);
  size_t first = cell.find_first_of(kDigits);
  if (first == std::string_view::npos) return std::nullopt;
  size_t end = cell.find_last_of(kDigits) + 1;
  if (first > 0 && cell[first - 1] == decimal_mark) --first;
  if (end < cell.size() && cell[end] == decimal_mark) ++end;
  std::string_view before = cell.substr(0, first);
  std::string_view after = cell.substr(end);

  // A sign, or an accountant's brackets, may stand on either side of a currency.
  int minuses = ConsumeMinus(before) ? 1 : 0;
  if (minuses == 0) Consume(before, {"+"});
  const bool bracketed = after.ends_with(')') && (before.starts_with('(') || before.ends_with('('));
  if (bracketed) {
    before.starts_with('(') ? before.remove_prefix(1) : before.remove_suffix(1);
    after.remove_suffix(1);
    ++minuses;
  }
  if (before.ends_with('-')) {
    before.remove_suffix(1);

    ++minuses;
  }
  // PEN2 is a name, and PEN 2 is money.
  if ((!before.empty() && absl::ascii_isalpha(before.back())) ||
      (!after.empty() && absl::ascii_isalpha(after.front())))
    return std::nullopt;
  before = Trimmed(before);
  after = Trimmed(after);
  const std::string_view unit = before.empty() ? after : before;
  if (minuses > 1 || (!before.empty() && !after.empty()) ||
      (!unit.empty() && after != "%" && !IsCurrency(unit)))
    return std::nullopt;

  std::optional<Amount> amount = ParseDigits(cell.substr(first, end - first), decimal_mark);
  if (!amount) return std::nullopt;
  amount->unit = unit;
  if (minuses == 1) amount->value = -amount->value;
  return amount;
}

std::optional<int> ReleaseOf(std::string_view cell) {
  const size_t point = cell.find('.');
  const std::string_view digits = cell.substr(point + 1);
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit)) return std::nullopt;
  if (point == std::string_view::npos) return 0;
  if (digits.size() == 1) return digits[0] - '0';
  if (digits.size() > 2 || digits[0] == '0') return std::nullopt;
  return (10 * (digits[0] - '0')) + (digits[1] - '0');
}

std::optional<Measurement> ParseMeasurement(std::string_view cell) {
  constexpr size_t kLongestMeasure = 12;
  const auto is_amount = [](std::string_view text) {
    return ParseAmount(text, '.') || ParseAmount(text, ',');
  };
  Measurement parts{Trimmed(cell)};
  auto& [amount, measure, side] = parts;
  if (Consume(amount, {"<=", ">=", "\u2264", "\u2265"})) {
    side = 0;
  } else if (Consume(amount, {"<"})) {
    side = -1;
  } else if (Consume(amount, {">"})) {
    side = 1;
  }
  if (is_amount(amount)) return parts;
  measure =
      Trimmed(amount.substr(std::min(amount.find_first_not_of("0123456789.,+- "), amount.size())));
  amount.remove_suffix(measure.size());
  if (measure.empty() || measure.size() > kLongestMeasure || absl::ascii_ispunct(measure.front()) ||
      measure.find(' ') != std::string_view::npos || !is_amount(amount))
    return std::nullopt;
  if (measure.size() > 2 && measure.ends_with('s')) measure.remove_suffix(1);
  return parts;
}

}  // namespace gpserve
