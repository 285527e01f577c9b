#include "core/reading/parsing.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "core/api/supervisor.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/text/amounts.h"
#include "core/text/dates.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

using enum CellStyle::Kind;

constexpr size_t kSurveyedCells = 300;
constexpr size_t kMostMarks = 100;

constexpr int kUsualFirstYear = 1950;
// So many cells such as 45,000 are not outweighed by one such as 12,50.
constexpr size_t kMostForOneProof = 30;

// The one that is known, or else the likelier, comes first.
std::vector<std::string> ConventionsOf(const CellStyle& known) {
  if (known.kind == kAmount)
    return known.convention == "," ? std::vector<std::string>{",", "."}
                                   : std::vector<std::string>{".", ","};
  if (known.kind == kDate && known.convention.empty()) return {"dmy", "mdy"};
  return {known.convention};
}

// Reads cells in one style, and notes what they show of it.
class CellParser {
 public:
  CellParser(const CellStyle& known, std::string convention)
      : convention_(std::move(convention)),
        attempt_{{.kind = known.kind,
                  .first_year = known.first_year,
                  .offset = known.offset,
                  .measure = known.measure,
                  .step = known.step}} {}

  std::optional<double> Parse(const Column& column, size_t row) {
    const bool is_number = !column.numbers.empty() && std::isfinite(column.numbers[row]);
    if (!is_number || attempt_.style.kind != kAmount) return Parse(column.text[row]);
    NoteUnit({column.numbers[row]});
    return column.numbers[row];
  }

  std::optional<double> Parse(const std::string& cell) {
    CellStyle& style = attempt_.style;
    if (style.kind == kTime) return ParseTime(cell);
    if (style.kind == kDate) {
      const std::optional<double> days =
          ParseDate(cell, convention_, style.first_year > 0 ? style.first_year : kUsualFirstYear);
      if (!days) return DateOfDigits(ParseNumber(cell).value_or(0));
      if (style.convention.empty() && !IsPlainDate(cell)) style.convention = convention_;
      const std::optional<double> offset = style.offset ? OffsetOf(cell) : std::nullopt;
      const bool seasonal = offset && std::abs(*offset - *style.offset) < 1.01 / 24;
      return seasonal ? std::optional(*days + (*offset - *style.offset)) : days;
    }
    std::optional<Amount> amount = ParseAmount(cell, convention_.front());
    if (!amount) amount = ParseMeasured(cell);
    if (!amount) return std::nullopt;
    if (amount->grouped || amount->fractional) style.convention = convention_;
    style.grouped = style.grouped || amount->grouped;
    NoteUnit(*amount);
    return amount->value;
  }

  Attempt& attempt() { return attempt_; }

 private:
  std::optional<Amount> ParseMeasured(const std::string& cell) const {
    const CellStyle& style = attempt_.style;
    if (style.measure.empty() && style.step == 0) return std::nullopt;
    const std::optional<Measurement> parts = ParseMeasurement(cell);
    if (!parts || (parts->side && style.step == 0) ||
        (!parts->measure.empty() && parts->measure != style.measure))
      return std::nullopt;
    std::optional<Amount> amount = ParseAmount(parts->amount, convention_.front());
    if (!amount) return std::nullopt;
    const double beyond = amount->value + (parts->side.value_or(0) * style.step);
    amount->value = amount->value > 0 ? std::max(beyond, 0.0) : beyond;
    return amount;
  }

  // A bare number beside money is money, but beside percentages it may be a fraction.
  void NoteUnit(const Amount& amount) {
    std::string& unit = attempt_.style.unit;
    if (unit.empty()) unit = amount.unit;
    has_bare_ = has_bare_ || (amount.unit.empty() && amount.value != 0);
    if ((!amount.unit.empty() && amount.unit != unit) || (has_bare_ && unit == "%"))
      attempt_.mixes_units = true;
  }

  std::string convention_;
  Attempt attempt_;
  bool has_bare_ = false;
};

// If years have two digits, the century turns in the widest gap between those of the column. Else
// 0.
int FirstYearOf(const Column& column, const std::string& format) {
  const auto filled = std::ranges::find_if(column.text, [&](const std::string& cell) {
    return ParseDate(cell, format, 1900) || ParseDate(cell, "mdy", 1900);
  });
  if (filled == column.text.end() ||
      (ParseDate(*filled, format, 1900) == ParseDate(*filled, format, 2000) &&
       ParseDate(*filled, "mdy", 1900) == ParseDate(*filled, "mdy", 2000)))
    return 0;
  std::set<int> years;
  for (const std::string& cell : column.text) {
    const std::optional<double> days = ParseDate(cell, format, 2000);
    if (const std::optional<double> any = days ? days : ParseDate(cell, "mdy", 2000))
      years.insert(YearOf(*any) % 100);
  }
  int start = *years.begin();
  int gap = start + 100 - *years.rbegin();
  for (auto year = years.begin(); std::next(year) != years.end(); ++year) {
    if (*std::next(year) - *year <= gap) continue;
    start = *std::next(year);
    gap = start - *year;
  }
  // Tables are mostly of the past.
  const bool of_this_century = start <= 35 && start + 100 - gap <= 60;
  return (of_this_century ? 2000 : 1900) + start - ((gap - 1) / 2);
}

// Gives up once it has more than `most_strays`.
Attempt ParseAll(const Column& column, CellParser parser, const MissingMarks& marks,
                 const std::vector<bool>& idle, size_t most_strays) {
  Attempt& attempt = parser.attempt();
  attempt.values.assign(column.size(), NAN);
  for (size_t row = 0; row < column.size() && attempt.strays.size() <= most_strays; ++row) {
    if (row % 4096 == 4095) Supervisor::Checkpoint();
    if (marks.IsBlank(column.text[row])) continue;
    if (const std::optional<double> value = parser.Parse(column, row)) {
      if (!marks.IsStated(*value)) attempt.values[row] = *value;
    } else if (idle.empty() || !idle[row]) {
      attempt.strays.push_back(row);
    }
  }
  const auto above = [&](double size) {
    return static_cast<double>(std::ranges::count_if(
        attempt.values, [&](double value) { return std::abs(value) > size; }));
  };
  attempt.style.fractions = 1 - (above(1) / std::max(above(0), 1.0));
  return std::move(attempt);
}

// The rows that both read, and read differently.
std::vector<size_t> Differences(const Attempt& a, const Attempt& b) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < a.values.size(); ++row) {
    if (std::islessgreater(a.values[row], b.values[row])) rows.push_back(row);
  }
  return rows;
}

// The rows of a column that mixes units, but for those in its commonest.
std::vector<size_t> OddUnits(const Column& column, const Attempt& attempt) {
  std::map<std::string_view, std::vector<size_t>> by_unit;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string_view text = ParseMeasurement(column.text[row]).value_or(Measurement{}).amount;
    const Amount amount =
        ParseAmount(text, '.').value_or(ParseAmount(text, ',').value_or(Amount{}));
    if (!amount.unit.empty() || (amount.value != 0 && !std::isnan(attempt.values[row])))
      by_unit[amount.unit].push_back(row);
  }
  if (!by_unit.contains("%")) by_unit.erase("");
  if (by_unit.empty()) return {};
  by_unit.erase(std::ranges::max_element(by_unit, {}, [](const auto& each) {
    return std::pair(each.second.size(), SIZE_MAX - each.second.front());
  }));
  std::vector<size_t> rows;
  for (const auto& [unit, own] : by_unit) rows.insert(rows.end(), own.begin(), own.end());
  std::ranges::sort(rows);
  return rows;
}

std::string Expected(const CellStyle& style) {
  if (style.kind == kTime) return "a time like 18:30";
  if (style.kind == kDate)
    return style.convention.empty()
               ? "a date like 2024-01-31"
               : "a date in the format " + style.convention + " (--date-format)";
  if (style.convention == ",") return "a number like -1234,5 (or pass --decimal-point)";
  return style.grouped ? "a number like -1,234.5 (or pass --decimal-comma)"
                       : "a finite number like -1234.5";
}

}  // namespace

Parsing Parsing::Of(const Column& column, const CellStyle& known, const MissingMarks& marks,
                    const std::vector<bool>& idle) {
  const std::vector<std::string> conventions = ConventionsOf(known);
  CellStyle style = known;
  if (style.kind == kDate && style.first_year == 0)
    style.first_year = FirstYearOf(column, conventions.front());
  Parsing parsing{ParseAll(column, {style, conventions.front()}, marks, idle, SIZE_MAX)};
  Attempt& first = parsing.best;
  if (conventions.size() == 1 && !first.strays.empty()) first.style.convention = known.convention;
  if (conventions.size() == 1 || (first.strays.empty() && first.style.convention.empty()))
    return parsing;

  Attempt second = ParseAll(column, {style, conventions.back()}, marks, idle, first.strays.size());
  if (second.strays.size() > first.strays.size()) return parsing;
  const std::vector<size_t> differences = Differences(first, second);
  if (!differences.empty() && !known.convention.empty()) return parsing;
  if (second.strays.size() < first.strays.size()) {
    const bool outweighed =
        first.style.grouped && differences.size() > kMostForOneProof * first.strays.size();
    return outweighed ? parsing : Parsing{std::move(second)};
  }
  if (differences.empty()) {
    if (first.strays.empty()) first.style.convention.clear();
    return parsing;
  }
  parsing.rival = std::move(second);
  // Nobody writes the month first with points, or prices to a tenth of a cent.
  const std::string& cell = column.text[differences.front()];
  if (known.kind == kDate && cell.find('.') < cell.find(':')) parsing.Prefer("dmy");
  if (first.style.format() == CellFormat::kMoney && first.style.grouped) parsing.Prefer(".");
  return parsing;
}

void Parsing::Prefer(const std::string& convention) {
  if (!rival || convention.empty()) return;
  if (rival->style.convention == convention) std::swap(best, *rival);
  if (best.style.convention == convention) rival.reset();
}

absl::Status Parsing::Fault(const Column& column, uint64_t first_row) const {
  const auto blame = [&](std::vector<size_t> rows, const std::string& problem) {
    const std::string cell = Quoted(column.text[rows.front()]);
    for (size_t& row : rows) row += first_row;
    return BlamingRows(rows, CellError(column.name, rows.front(), cell + problem));
  };
  if (!best.strays.empty()) {
    return blame(best.strays,
                 " is not " + Expected(best.style) + "; correct it, or declare it missing (--na)");
  }
  const std::vector<size_t> odd = best.mixes_units ? OddUnits(column, best) : std::vector<size_t>();
  if (!odd.empty())
    return blame(odd, " is not in the unit of the other cells; write them all in one");
  if (!rival) return absl::OkStatus();
  const absl::Status doubt =
      blame({Differences(best, *rival).front()},
            best.style.kind == kDate
                ? " could have the day or the month first; state the date format (--date-format "
                  "dmy or mdy)"
                : " has a mark that could be decimal or could group thousands; state the "
                  "decimal mark (--decimal-comma or --decimal-point)");
  return BlamingRows({}, doubt);  // Neither reading makes a row a bad one.
}

CellStyle StatedStyle(CellStyle::Kind kind, const Notation& notation) {
  if (kind == kTime) return {kind};
  return {kind, kind == kDate ? notation.date_format : notation.decimal_mark};
}

CellStyle::Kind KindOfMost(const Column& column, const Notation& notation) {
  const MissingMarks marks(notation.na);
  std::vector<const std::string*> filled;
  for (const std::string& cell : column.text) {
    if (!marks.IsBlank(cell)) filled.push_back(&cell);
  }
  const size_t surveyed = std::min(filled.size(), kSurveyedCells);
  CellStyle::Kind best = kCategory;
  size_t most = surveyed / 2;
  for (const CellStyle::Kind kind : {kAmount, kDate, kTime}) {
    std::vector<CellParser> parsers;
    for (const std::string& convention : ConventionsOf(StatedStyle(kind, notation)))
      parsers.emplace_back(CellStyle{kind}, convention);
    size_t suited = 0;
    for (size_t k = 0; k < surveyed && most < surveyed; ++k) {
      const std::string& cell = *filled[k * filled.size() / surveyed];
      suited += std::ranges::any_of(
                    parsers, [&](CellParser& parser) { return parser.Parse(cell).has_value(); })
                    ? 1
                    : 0;
    }
    if (suited > most) best = kind;
    most = std::max(most, suited);
  }
  return best;
}

bool SpellDigits(Column& column) {
  std::vector<std::string> dates;
  for (size_t row = 0; row < column.size(); ++row) {
    const bool blank =
        column.is_text() ? SpellsMissing(column.text[row]) : std::isnan(column.numbers[row]);
    const std::optional<double> days = DateOfDigits(
        column.is_text() ? ParseNumber(column.text[row]).value_or(0) : column.numbers[row]);
    if (!days && !blank) return false;
    dates.push_back(days ? FormatDate(*days) : "");
  }
  if (std::ranges::all_of(dates, &std::string::empty)) return false;
  column = {.name = column.name, .text = std::move(dates)};
  return true;
}

bool HasFractions(const Column& column) {
  return std::ranges::any_of(column.numbers,
                             [](double value) { return value > std::floor(value); });
}

bool MixesTextAndNumbers(const Column& column) {
  return column.is_text() &&
         std::ranges::any_of(column.numbers, [](double value) { return !std::isnan(value); });
}

absl::Status CheckNotation(const Notation& notation) {
  const auto& [na, dates, mark, not_na] = notation;
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("marks of missing values", std::max(na.size(), not_na.size()), kMostMarks));
  const bool is_order = dates.empty() || dates == "dmy" || dates == "mdy" || dates == "ymd";
  const bool is_pattern = dates.find('%') != std::string::npos && dates.size() < 100;
  return Enforce({{!is_order && !is_pattern,
                   "the date format must be dmy, mdy, ymd, or a pattern such as %d/%m/%Y"},
                  {!mark.empty() && mark != "." && mark != ",",
                   "the decimal mark must be a point or a comma"}});
}

absl::Status AllFaults(const std::vector<absl::Status>& faults) {
  // The server cuts a message at 1,024 bytes, and the closing count must come before that.
  constexpr size_t kMostBytes = 950;
  if (faults.empty()) return absl::OkStatus();
  std::string message(faults.front().message());
  for (size_t k = 1; k < faults.size(); ++k) {
    if (message.size() + faults[k].message().size() > kMostBytes) {
      absl::StrAppend(&message, ". And ", faults.size() - k, " more columns have faults");
      break;
    }
    absl::StrAppend(&message, ". Also ", faults[k].message());
  }
  absl::Status all(faults.front().code(), message);
  faults.front().ForEachPayload(
      [&](absl::string_view name, const absl::Cord& value) { all.SetPayload(name, value); });
  std::vector<size_t> rows;
  for (const absl::Status& fault : faults)
    std::ranges::copy(BlamedRows(fault), std::back_inserter(rows));
  return BlamingRows(rows, all);
}

}  // namespace gpserve
