#include "core/reading/cell_style.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "core/text/amounts.h"
#include "core/text/dates.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

using enum CellStyle::Kind;

constexpr size_t kSurveyedCells = 300;
constexpr size_t kMostMarks = 100;

std::vector<std::string> ConventionsOf(CellStyle::Kind kind, const Notation& notation) {
  if (kind == kAmount) return {".", ","};
  if (kind == kTime) return {""};
  if (notation.date_format.empty()) return {"dmy", "mdy"};
  return {notation.date_format};
}

// Reads cells in one style, and notes what they show of it.
class CellParser {
 public:
  CellParser(CellStyle::Kind kind, std::string convention)
      : convention_(std::move(convention)), parsing_{{kind}} {}

  std::optional<double> Parse(const std::string& cell, size_t row) {
    CellStyle& style = parsing_.style;
    if (style.kind == kTime) return ParseTime(cell);
    if (style.kind == kDate) {
      const std::optional<double> days = ParseDate(cell, convention_);
      if (days && style.convention.empty() && !IsPlainDate(cell)) style.convention = convention_;
      return days;
    }
    const std::optional<Amount> amount = ParseAmount(cell, convention_.front());
    if (!amount) return std::nullopt;
    if (amount->grouped || amount->fractional) style.convention = convention_;
    style.grouped = style.grouped || amount->grouped;
    NoteUnit(*amount, row);
    return amount->value;
  }

  Parsing& parsing() { return parsing_; }

 private:
  // A bare number beside money is money, but beside percentages it may be a fraction.
  void NoteUnit(const Amount& amount, size_t row) {
    std::string& unit = parsing_.style.unit;
    if (unit.empty()) unit = amount.unit;
    has_bare_ = has_bare_ || (amount.unit.empty() && amount.value != 0);
    if (!parsing_.odd_unit &&
        ((!amount.unit.empty() && amount.unit != unit) || (has_bare_ && unit == "%")))
      parsing_.odd_unit = row;
  }

  std::string convention_;
  Parsing parsing_;
  bool has_bare_ = false;
};

bool IsBlank(const std::string& cell, const MissingMarks& marks) {
  return SpellsMissing(cell) || SpellsNone(cell) || marks.IsStated(cell);
}

// Gives up once it has more than `most_strays`.
Parsing ParseAll(const Column& column, CellParser parser, const MissingMarks& marks,
                 const std::vector<bool>& idle, size_t most_strays) {
  Parsing& parsing = parser.parsing();
  parsing.values.assign(column.size(), NAN);
  for (size_t row = 0; row < column.size() && parsing.strays.size() <= most_strays; ++row) {
    if (row % 4096 == 4095) Supervisor::Checkpoint();
    if (IsBlank(column.text[row], marks)) continue;
    if (const std::optional<double> value = parser.Parse(column.text[row], row)) {
      if (!marks.IsStated(*value)) parsing.values[row] = *value;
    } else if (idle.empty() || !idle[row]) {
      parsing.strays.push_back(row);
    }
  }
  const auto fractions = std::ranges::count_if(
      parsing.values, [](double value) { return value != 0 && std::abs(value) <= 1; });
  parsing.style.above_one = 20 * static_cast<size_t>(fractions) < column.size();
  return std::move(parsing);
}

size_t FirstDifference(const Parsing& a, const Parsing& b) {
  const auto same = [](double x, double y) { return x == y || std::isnan(x) || std::isnan(y); };
  return static_cast<size_t>(std::ranges::mismatch(a.values, b.values, same).in1 -
                             a.values.begin());
}

std::string Expected(const CellStyle& style) {
  if (style.kind == kTime) return "a time like 18:30";
  if (style.kind == kDate)
    return style.convention.empty()
               ? "a date like 2024-01-31"
               : "a date in the format " + style.convention + " (--date-format)";
  return style.convention == "," ? "a number like -1234,5" : "a finite number like -1234.5";
}

}  // namespace

CellStyle CellStyle::Load(RecordReader saved) {
  return {saved.Choice("kind", kAnyNumber), saved.Text("convention"), saved.Text("unit"),
          saved.Count("grouped", 1) == 1, saved.Count("above_one", 1) == 1};
}

Record CellStyle::Save() const {
  return RecordOf("kind", kind, "convention", convention, "unit", unit, "grouped", grouped,
                  "above_one", above_one);
}

CellFormat CellStyle::format() const {
  if (kind == kDate) return CellFormat::kDate;
  if (kind == kTime) return CellFormat::kTime;
  if (unit.empty()) return CellFormat::kPlain;
  return unit == "%" ? CellFormat::kPercent : CellFormat::kMoney;
}

MissingMarks::MissingMarks(const std::vector<std::string>& stated) {
  for (const std::string& mark : stated) {
    texts_.emplace_back(Trimmed(mark));
    if (const std::optional<Amount> amount = ParseAmount(mark, '.'))
      numbers_.push_back(amount->value);
  }
}

bool MissingMarks::IsStated(const std::string& cell) const {
  return !empty() && std::ranges::count(texts_, Trimmed(cell)) > 0;
}

bool MissingMarks::IsStated(double number) const {
  return std::ranges::count(numbers_, number) > 0;
}

void MissingMarks::Erase(Column& column) const {
  if (empty()) return;
  std::ranges::replace_if(column.numbers, [&](double number) { return IsStated(number); }, NAN);
  std::ranges::replace_if(
      column.text,
      [&](const std::string& cell) { return IsStated(cell) || IsStated(Tidied(cell)); }, "");
}

Parsings Parsings::Of(const Column& column, CellStyle::Kind kind, const Notation& notation,
                      const std::vector<bool>& idle) {
  const MissingMarks marks(notation.na);
  const std::vector<std::string> conventions = ConventionsOf(kind, notation);
  Parsings both{ParseAll(column, {kind, conventions.front()}, marks, idle, SIZE_MAX)};
  if (kind == kDate && conventions.size() == 1 && !both.best.strays.empty())
    both.best.style.convention = notation.date_format;
  const bool settled = both.best.strays.empty() && both.best.style.convention.empty();
  if (settled || conventions.size() == 1) return both;
  Parsing other =
      ParseAll(column, {kind, conventions.back()}, marks, idle, both.best.strays.size());
  if (other.strays.size() < both.best.strays.size()) return {std::move(other)};
  if (other.strays.size() > both.best.strays.size()) return both;
  if (const size_t row = FirstDifference(both.best, other); row < column.size()) {
    both.rival = std::move(other);
    both.Prefer(notation.decimal_mark);
    // Nobody writes the month first with points, or prices to a tenth of a cent.
    if (kind == kDate && column.text[row].find('.') < column.text[row].find(':'))
      both.Prefer("dmy");
    if (both.best.style.format() == CellFormat::kMoney && both.best.style.grouped) both.Prefer(".");
  } else if (both.best.strays.empty()) {
    both.best.style.convention.clear();
  }
  return both;
}

void Parsings::Prefer(const std::string& convention) {
  if (!rival || convention.empty()) return;
  if (rival->style.convention == convention) std::swap(best, *rival);
  if (best.style.convention == convention) rival.reset();
}

absl::Status Parsings::Fault(const Column& column, uint64_t first_row) const {
  const auto blame = [&](size_t row, const std::string& problem) {
    return CellError(column.name, first_row + row, Quoted(column.text[row]) + problem);
  };
  if (!best.strays.empty()) {
    return blame(best.strays.front(),
                 " is not " + Expected(best.style) + "; correct it, or declare it missing (--na)");
  }
  if (best.odd_unit)
    return blame(*best.odd_unit,
                 " is not in the unit of the cells above it; write them all in one");
  if (!rival) return absl::OkStatus();
  return blame(FirstDifference(best, *rival),
               best.style.kind == kDate
                   ? " could have the day or the month first; state the date format (--date-format "
                     "dmy or mdy)"
                   : " has a comma that could be decimal or could group thousands; state the "
                     "decimal mark (--decimal-comma or --decimal-point)");
}

CellStyle::Kind KindOfMost(const Column& column, const Notation& notation) {
  const MissingMarks marks(notation.na);
  std::vector<const std::string*> filled;
  for (const std::string& cell : column.text) {
    if (!IsBlank(cell, marks)) filled.push_back(&cell);
  }
  const size_t surveyed = std::min(filled.size(), kSurveyedCells);
  CellStyle::Kind best = kCategory;
  size_t most = surveyed / 2;
  for (const CellStyle::Kind kind : {kAmount, kDate, kTime}) {
    std::vector<CellParser> parsers;
    for (const std::string& convention : ConventionsOf(kind, notation))
      parsers.emplace_back(kind, convention);
    size_t suited = 0;
    for (size_t k = 0; k < surveyed && most < surveyed; ++k) {
      const std::string& cell = *filled[k * filled.size() / surveyed];
      suited += std::ranges::any_of(
                    parsers, [&](CellParser& parser) { return parser.Parse(cell, k).has_value(); })
                    ? 1
                    : 0;
    }
    if (suited > most) best = kind;
    most = std::max(most, suited);
  }
  return best;
}

absl::Status CheckNotation(const Notation& notation) {
  const auto& [na, dates, mark] = notation;
  GPSERVE_RETURN_IF_ERROR(CheckLimit("marks of missing values", na.size(), kMostMarks));
  const bool is_order = dates.empty() || dates == "dmy" || dates == "mdy" || dates == "ymd";
  const bool is_pattern = dates.find('%') != std::string::npos && dates.size() < 100;
  return Enforce({{!is_order && !is_pattern,
                   "the date format must be dmy, mdy, ymd, or a pattern such as %d/%m/%Y"},
                  {!mark.empty() && mark != "." && mark != ",",
                   "the decimal mark must be a point or a comma"}});
}

absl::Status Together(const std::vector<absl::Status>& faults) {
  constexpr size_t kMostBytes = 1500;  // an error travels in a header
  if (faults.empty()) return absl::OkStatus();
  std::string message(faults.front().message());
  for (size_t k = 1; k < faults.size(); ++k) {
    if (message.size() > kMostBytes) {
      absl::StrAppend(&message, ". And ", faults.size() - k, " more columns have faults");
      break;
    }
    absl::StrAppend(&message, ". Also ", faults[k].message());
  }
  absl::Status all(faults.front().code(), message);
  faults.front().ForEachPayload(
      [&](absl::string_view name, const absl::Cord& value) { all.SetPayload(name, value); });
  return all;
}

}  // namespace gpserve
