#include "core/reading/interpretation.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/data/sample.h"
#include "core/reading/codes.h"
#include "core/reading/measurements.h"
#include "core/reading/non_data_rows.h"
#include "core/reading/parsing.h"
#include "core/reading/spellings.h"
#include "core/text/dates.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

using enum CellStyle::Kind;

void RespellNames(const std::vector<Column>& columns, std::string& target, FitOptions& options) {
  std::vector<std::string*> mentions = {&target,          &options.weight, &options.count,
                                        &options.time,    &options.group,  &options.exposure,
                                        &options.censored};
  for (auto* list :
       {&options.ignore, &options.categorical, &options.text, &options.dates, &options.groups}) {
    for (std::string& name : *list) mentions.push_back(&name);
  }
  for (Cycle& cycle : options.cycles) mentions.push_back(&cycle.column);
  std::vector<std::pair<std::string, double>> periodic(options.periodic.begin(),
                                                       options.periodic.end());
  for (auto& [name, period] : periodic) mentions.push_back(&name);
  std::vector<std::pair<std::string, Direction>> monotone(options.monotone.begin(),
                                                          options.monotone.end());
  for (auto& [name, direction] : monotone) mentions.push_back(&name);
  std::erase_if(mentions, [](const std::string* name) { return name->empty(); });

  std::vector<std::string> names(mentions.size());
  std::ranges::transform(mentions, names.begin(), [](const std::string* name) { return *name; });
  for (size_t k = 0; const std::ptrdiff_t place : MatchNames(names, columns)) {
    if (place >= 0) *mentions[k] = columns[static_cast<size_t>(place)].name;
    ++k;
  }
  options.periodic = {periodic.begin(), periodic.end()};
  options.monotone = {monotone.begin(), monotone.end()};
}

// What the options say that a column is.
enum class Need : uint8_t { kNothing, kCategories, kNumbers, kOpen };

Need NeedOf(const std::string& name, const std::string& target, const FitOptions& o) {
  const auto among = [&](const auto& names) { return std::ranges::count(names, name) > 0; };
  if (name == target && o.task != Task::kAuto)
    return o.task == Task::kClassify ? Need::kCategories : Need::kNumbers;
  if (name == o.weight || name == o.count || name == o.time || name == o.exposure ||
      among(o.dates) || !o.PeriodsOf(name).empty() ||
      (name == target && !(o.exposure + o.censored).empty()))
    return Need::kNumbers;
  if (among(o.ignore)) return Need::kNothing;
  return among(o.categorical) || among(o.text) || o.NamesGroups(name) || name == o.censored
             ? Need::kCategories
             : Need::kOpen;
}

// Whoever sends a few whole numbers as text, and nothing else, means them as labels.
bool AreNumberedLabels(const Column& column) {
  constexpr size_t kMostLabels = 20;
  std::set<std::string_view> labels;
  for (const std::string& cell : column.text) {
    if (cell.empty() || !labels.insert(cell).second) continue;
    const double number = ParseNumber(cell).value_or(0.5);
    if (labels.size() > kMostLabels || number != std::floor(number) || FormatNumber(number) != cell)
      return false;
  }
  return true;
}

bool IsEmpty(const Column& column) {
  return std::ranges::all_of(column.text, &std::string::empty) &&
         std::ranges::all_of(column.numbers, [](double value) { return std::isnan(value); });
}

// 007 and 7 are one number, but may be two labels.
bool HasTwoValues(const Column& column, const std::vector<double>& values) {
  std::set<double> numbers;
  std::set<std::string> labels;
  for (size_t row = 0; row < values.size() && numbers.size() < 3; ++row) {
    if (std::isnan(values[row])) continue;
    numbers.insert(values[row]);
    if (labels.size() < 3) labels.insert(Tidied(column.text[row]));
  }
  return numbers.size() == 2 || labels.size() == 2;
}

// The median offset from UTC of a column's dates, if any have one.
std::optional<double> UsualOffset(const Column& column) {
  constexpr size_t kSurveyed = 300;
  std::vector<WeightedValue> offsets;
  for (size_t row = 0; row < column.size(); row += 1 + (column.size() / kSurveyed)) {
    if (const std::optional<double> offset = OffsetOf(column.text[row]))
      offsets.push_back({*offset, 1});
  }
  if (offsets.empty()) return std::nullopt;
  std::ranges::sort(offsets, {}, &WeightedValue::value);
  return offsets[offsets.size() / 2].value;
}

// The state of one column while the table is read.
struct Draft {
  Need need = Need::kOpen;
  std::optional<Parsing> parsing = {};  // if it is text that holds numbers
  std::string note = {};
  std::vector<std::string> not_na = {};  // as in CellStyle
  absl::Status fault = {};
};

std::string NoteOnMeasurements(const CellStyle& style) {
  return style.step > 0 ? "a bound with < or > is read as the next value beyond it"
                        : "it is read as numbers, without their unit";
}

void Parse(const Column& column, bool is_target, const Notation& notation,
           const MissingMarks& marks, const std::vector<bool>& idle, Draft& draft) {
  if (!column.is_text() || draft.need == Need::kCategories) return;
  if (is_target && draft.need == Need::kOpen && AreNumberedLabels(column)) return;
  const CellStyle::Kind kind = KindOfMost(column, notation);
  CellStyle style = StatedStyle(kind == kCategory ? kAmount : kind, notation);
  if (kind == kDate) style.offset = UsualOffset(column);
  std::optional<Parsing> parsing;
  if (kind != kCategory || draft.need != Need::kOpen)
    parsing = Parsing::Of(column, style, marks, idle);
  if (style.kind == kAmount && (!parsing || !parsing->best.strays.empty())) {
    // A bound in the target is a censored value, which needs more than a number.
    draft.parsing = ParseMeasurements(column, style, /*allow_bounds=*/!is_target, marks, idle);
    if (draft.parsing && !draft.parsing->best.strays.empty() && draft.need == Need::kOpen &&
        WhyCategories(column, draft.parsing->best))
      draft.parsing.reset();
    if (draft.parsing) draft.note = NoteOnMeasurements(draft.parsing->best.style);
  }
  if (!parsing || draft.parsing) return;
  const Attempt& best = parsing->best;
  if (const auto why = draft.need == Need::kOpen ? WhyCategories(column, best) : std::nullopt) {
    draft.note = *why;
  } else if (draft.need == Need::kNumbers || !is_target || !best.strays.empty() ||
             !HasTwoValues(column, best.values)) {
    draft.parsing = std::move(parsing);  // Two values are labels, which stay as they were written.
  }
}

// Settles which cells of a column of categories are missing, and merges the spellings of the rest.
void Categorise(Column& column, bool is_target, bool has_code_na, const Notation& notation,
                Draft& draft) {
  column.numbers.clear();
  draft.not_na = WordsLikeMissing(column);
  const bool of_words = !draft.not_na.empty() && KindOfMost(column, notation) == kCategory;
  const bool keeps_all = column.verbatim && (of_words || draft.need == Need::kCategories);
  if (!keeps_all) {
    std::erase_if(draft.not_na, [&](const std::string& word) {
      return std::ranges::count(notation.not_na, word) == 0 && !(has_code_na && word == "NA");
    });
  }
  if (is_target && of_words && std::ranges::count(draft.not_na, "NA") == 0)
    draft.fault = CheckFewClassesAreNa(column);
  const std::string merged = MergeSpellings(column, draft.not_na);
  column.verbatim = !draft.not_na.empty();  // A backtest reads it again.
  if (draft.note.empty()) draft.note = merged;
  if (draft.note.empty() && has_code_na && std::ranges::count(draft.not_na, "NA") > 0)
    draft.note = "NA is a category, since its missing cells are empty";
}

// One table has one notation, so a column in doubt follows those that are not, if they agree.
void SettleDoubts(const std::vector<Column>& columns, std::vector<Draft>& drafts) {
  if (std::ranges::none_of(
          drafts, [](const Draft& draft) { return draft.parsing && draft.parsing->rival; }))
    return;
  std::set<std::string> shown;
  for (size_t k = 0; const Draft& draft : drafts) {
    if (draft.parsing && !draft.parsing->rival) shown.insert(draft.parsing->best.style.convention);
    if (HasFractions(columns[k++])) shown.insert(".");
  }
  for (size_t k = 0; Draft & draft : drafts) {
    const Column& column = columns[k++];
    if (!draft.parsing) continue;
    for (const auto& [one, other] : {std::pair(".", ","), {"dmy", "mdy"}}) {
      if (shown.contains(one) != shown.contains(other) && !MixesTextAndNumbers(column))
        draft.parsing->Prefer(shown.contains(one) ? one : other);
    }
    // Beside 985, the mark of 1,008 is for thousands, and that of 1.008 may be.
    const bool has_hundreds = std::ranges::any_of(column.text, [](const std::string& cell) {
      return cell.size() == 3 && std::ranges::all_of(cell, absl::ascii_isdigit);
    });
    if (draft.parsing->DoubtIsOfPoints() != has_hundreds) draft.parsing->Prefer(".");
  }
}

// A value such as -200 that is far from the rest and piled up, but not 0, which is often so and
// real.
std::optional<std::string> WarnOfMarker(const Column& target) {
  constexpr size_t kSurveyed = 20'000;
  std::vector<WeightedValue> values;
  for (size_t row = 0; row < target.numbers.size(); row += 1 + (target.size() / kSurveyed)) {
    if (std::isfinite(target.numbers[row])) values.push_back({target.numbers[row], 1});
  }
  if (values.empty()) return std::nullopt;
  const Sample sample(std::move(values));
  if (sample.values().size() < 4) return std::nullopt;
  const auto [low, high] = sample.MainRange(/*wide=*/3);
  WeightedValue marker;
  for (const WeightedValue& each : sample.values()) {
    if ((each.value < low || each.value > high) && each.value != 0 && each.weight > marker.weight)
      marker = each;
  }
  if (marker.weight < std::max(3.0, 0.005 * sample.weight())) return std::nullopt;
  return absl::StrFormat(
      "the target is %1$s in %2$.2g%% of the rows, far from its other values; if that means "
      "missing, pass --na=%1$s",
      FormatNumber(marker.value), 100 * marker.weight / sample.weight());
}

// Those whose cells do not matter: the non-data rows, and the rows without a target.
std::vector<bool> IdleRows(std::vector<bool> idle, const Column& target, const Notation& notation) {
  const auto is_missing = [&](const std::string& cell) {
    return cell.empty() || (SpellsMissing(cell) && !target.verbatim &&
                            std::ranges::count(notation.not_na, Trimmed(cell)) == 0);
  };
  for (size_t row = 0; row < idle.size(); ++row)
    idle[row] = idle[row] ||
                (target.is_text() ? is_missing(target.text[row]) : std::isnan(target.numbers[row]));
  return idle;
}

void ClearRows(const std::vector<bool>& rows, Column& column) {
  for (size_t row = 0; row < column.text.size(); ++row) {
    if (rows[row]) Blank(column, row);
  }
}

// Leaves a later table's categories only those cells like NA that were categories before.
Table WithMissingAs(const std::map<std::string, CellStyle>& styles, Table table) {
  std::set<std::string> kept;
  std::vector<Column> columns = std::move(table).TakeColumns();
  for (Column& column : columns) {
    if (column.verbatim || !styles.contains(column.name)) continue;
    const std::vector<std::string>& not_na = styles.at(column.name).not_na;
    kept.insert(not_na.begin(), not_na.end());
    for (std::string& cell : column.text) {
      if (SpellsMissing(cell) && std::ranges::count(not_na, Trimmed(cell)) == 0) cell.clear();
    }
  }
  return *Table::Create(std::move(columns), 0, {.not_na = {kept.begin(), kept.end()}});
}

// A column may be stated to hold dates, or found to.
void AgreeOnDates(const std::string& name, bool is_target, CellStyle& style,
                  std::vector<std::string>& dates) {
  if (std::ranges::count(dates, name) > 0) {
    if (style.kind != kDate) style.kind = kDateOrDays;
  } else if (style.kind == kDate && !is_target) {
    dates.push_back(name);
  }
}

}  // namespace

absl::StatusOr<Interpretation> Interpretation::Of(Table table, std::string target,
                                                  FitOptions options, Job& job) {
  const Notation notation = table.notation();
  GPSERVE_RETURN_IF_ERROR(CheckNotation(notation));
  if (target.empty()) return absl::InvalidArgumentError("name the target: the column to predict");
  const size_t rows = table.rows();
  if (rows == 0)
    return absl::InvalidArgumentError("the table has no rows; send some to learn from");
  RespellNames(table.columns(), target, options);
  GPSERVE_ASSIGN_OR_RETURN(const Column* targets, table.Find(target));
  const std::vector<bool> non_data = FindNonDataRows(table.columns(), rows);
  const std::vector<bool> idle = IdleRows(non_data, *targets, notation);

  std::vector<Column> columns = std::move(table).TakeColumns();
  std::vector<Draft> drafts(columns.size());
  const MissingMarks marks(notation.na);
  job.For(std::ssize(columns), [&](Index k) {
    Column& column = columns[static_cast<size_t>(k)];
    Draft& draft = drafts[static_cast<size_t>(k)];
    draft.need = NeedOf(column.name, target, options);
    if (draft.need == Need::kNothing) return;
    const bool is_target = column.name == target;
    const bool has_code_na = !is_target && HasCodeNa(column, idle);
    marks.Erase(column);
    ClearRows(non_data, column);
    const bool digits = !is_target && (draft.need == Need::kOpen || column.name == options.time) &&
                        SpellDigits(column);
    Parse(column, is_target, notation, marks, idle, draft);
    if (digits && draft.parsing) draft.parsing->best.style.convention = CellStyle::kDigits;
    if (!draft.parsing && column.is_text())
      Categorise(column, is_target, has_code_na, notation, draft);
  });
  SettleDoubts(columns, drafts);

  Interpretation read{.table = {},
                      .target = std::move(target),
                      .options = std::move(options),
                      .reading = {.na = notation.na}};
  std::vector<absl::Status> faults;
  for (size_t k = 0; Column & column : columns) {
    auto& [need, parsing, note, not_na, fault] = drafts[k++];
    if (need == Need::kNothing) continue;
    CellStyle style{column.is_text() || need == Need::kCategories ? kCategory : kAmount};
    if (parsing) {
      fault = parsing->Fault(column, 0);
      style = parsing->best.style;
      column = {column.name, std::move(parsing->best.values)};
    }
    if (!fault.ok()) faults.push_back(fault);
    style.not_na = std::move(not_na);
    if (need == Need::kOpen && IsEmpty(column)) style.kind = kUnsettled;
    AgreeOnDates(column.name, column.name == read.target, style, read.options.dates);
    if (!note.empty()) read.notes[column.name] = note;
    read.reading.names.push_back(column.name);
    read.reading.styles.push_back(std::move(style));
  }
  GPSERVE_RETURN_IF_ERROR(AllFaults(faults));
  GPSERVE_ASSIGN_OR_RETURN(read.table, Table::Create(std::move(columns), rows));
  DropNonDataRows(non_data, read.table, read.warnings);
  return read;
}

absl::StatusOr<Interpretation> Interpretation::Again(Table table, std::string target,
                                                     FitOptions options, const Reading& earlier,
                                                     Job& job) {
  std::erase_if(options.ignore, [&](const std::string& name) {
    return MatchNames({name}, table.columns()).front() < 0;
  });
  std::map<std::string, CellStyle> styles;
  for (size_t k = 0; const std::string& name : earlier.names) {
    const CellStyle& style = styles[name] = earlier.styles[k++];
    if (style.kind == kDate && name != target && std::ranges::count(options.dates, name) == 0)
      options.dates.push_back(name);
  }
  GPSERVE_ASSIGN_OR_RETURN(Interpretation read, Of(WithMissingAs(styles, std::move(table)),
                                                   std::move(target), std::move(options), job));
  read.reading.na = earlier.na;
  for (size_t k = 0; CellStyle & style : read.reading.styles) {
    const CellStyle& known = styles[read.reading.names[k++]];
    if (known.kind != kCategory && known.kind != kUnsettled) style = known;
  }
  return read;
}

void Interpretation::Tell(FitSummary& summary) const {
  std::map<std::string, CellFormat> formats;
  for (size_t k = 0; const std::string& name : reading.names)
    formats[name] = reading.styles[k++].format();
  summary.target_format = formats[target];
  for (ColumnSummary& column : summary.columns) {
    column.format = formats[column.name];
    // A note may quote cells.
    if (!notes.contains(column.name) || column.kind == ColumnKind::kIgnored ||
        column.kind == ColumnKind::kText)
      continue;
    column.note += (column.note.empty() ? "" : "; ") + notes.at(column.name);
  }
  summary.warnings.insert(summary.warnings.end(), warnings.begin(), warnings.end());
  if (notes.contains(target)) summary.warnings.push_back("in the target, " + notes.at(target));
  if (!summary.classes.empty()) return;
  if (const auto warning = WarnOfMarker(**table.Find(target))) summary.warnings.push_back(*warning);
}

}  // namespace gpserve
