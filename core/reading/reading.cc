#include "core/reading/reading.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/reading/parsing.h"
#include "core/text/dates.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

using enum CellStyle::Kind;

// 43465 could be a spreadsheet's day, a count of seconds, or a year and a day run together.
absl::Status CheckNoBareDate(const Column& column, uint64_t first_row) {
  const auto bare = std::ranges::find_if(
      column.numbers, [](double value) { return !std::isnan(value) && !DateOfDigits(value); });
  if (bare == column.numbers.end()) return absl::OkStatus();
  return CellError(column.name, first_row + static_cast<size_t>(bare - column.numbers.begin()),
                   FormatNumber(*bare) +
                       " is a bare number, and the column holds dates; write it like 2024-01-31");
}

// Numbers without their sign may be in another unit, which shows in their size.
absl::Status CheckBareNumbers(const CellStyle& learned, const std::string& name,
                              const std::vector<double>& values) {
  const auto above = [&](double size) {
    return std::ranges::count_if(values, [&](double value) { return std::abs(value) > size; });
  };
  // A workbook's 28% reaches pandas as 0.28.
  if (learned.unit == "%" && above(1) == 0 && std::pow(learned.fractions, above(0)) < 0.2)
    return ColumnError(
        name, "it looks like fractions of 1, and the model learned percentages; write 0.28 as 28%");
  if (learned.kind == kTime && learned.fractions == 1 && above(1.5) > 0)
    return ColumnError(
        name, "it has bare numbers, and the model learned times of day; write them like 18:30");
  return absl::OkStatus();
}

CellStyle::Kind KindToRead(const Column& column, const CellStyle& learned,
                           const Notation& notation) {
  if (learned.kind == kAmount || learned.kind == kDate) return learned.kind;
  const CellStyle::Kind found = KindOfMost(column, notation);
  if (learned.kind == kTime) return found == kAmount ? kAmount : kTime;
  return found == kCategory ? kAmount : found;
}

absl::Status CheckUnit(const Column& column, const CellStyle& learned, const CellStyle& found) {
  const bool adds_currency = learned.unit.empty() && found.format() == CellFormat::kMoney;
  if (found.unit.empty() || found.unit == learned.unit || adds_currency) return absl::OkStatus();
  return ColumnError(
      column.name, "it is in " + Quoted(found.unit) + ", and the model learned it " +
                       (learned.unit.empty() ? "as plain numbers" : "in " + Quoted(learned.unit)) +
                       "; write it as the training table did");
}

absl::StatusOr<std::vector<double>> ReadAs(const CellStyle& learned, const Column& column,
                                           const Notation& notation, const MissingMarks& marks,
                                           bool beside_points, uint64_t first_row) {
  CellStyle known = StatedStyle(KindToRead(column, learned, notation), notation);
  known.first_year = learned.first_year;
  known.offset = learned.offset;
  known.measure = learned.measure;
  known.step = learned.step;
  if (known.convention.empty() && (learned.grouped || learned.kind == kDate))
    known.convention = learned.convention;
  Parsing parsing = Parsing::Of(column, known, marks);
  // Training had no thousands. So a point is decimal; and a comma is if it was then, and is not
  // beside points.
  if (parsing.DoubtIsOfPoints()) parsing.Prefer(".");
  if (learned.convention == ",") parsing.Prefer(",");
  if (beside_points && !MixesTextAndNumbers(column)) parsing.Prefer(".");
  GPSERVE_RETURN_IF_ERROR(parsing.Fault(column, first_row));
  GPSERVE_RETURN_IF_ERROR(CheckUnit(column, learned, parsing.best.style));
  if (known.kind == kAmount && parsing.best.style.unit.empty())
    GPSERVE_RETURN_IF_ERROR(CheckBareNumbers(learned, column.name, parsing.best.values));
  return std::move(parsing.best.values);
}

}  // namespace

std::vector<std::ptrdiff_t> MatchNames(const std::vector<std::string>& names,
                                       const std::vector<Column>& columns) {
  const absl::flat_hash_set<std::string> exact(names.begin(), names.end());
  absl::flat_hash_map<std::string, std::ptrdiff_t> by_name;
  absl::flat_hash_map<std::string, std::ptrdiff_t> by_folded;  // of the columns that no name claims
  for (std::ptrdiff_t index = 0; const Column& column : columns) {
    if (exact.contains(column.name)) {
      by_name[column.name] = index;
    } else if (const auto [entry, added] = by_folded.try_emplace(Folded(column.name), index);
               !added) {
      entry->second = -1;
    }
    ++index;
  }
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>> claimants;
  for (const std::string& name : exact) {
    if (!by_name.contains(name)) claimants[Folded(name)].insert(name);
  }
  for (const auto& [folded, claiming] : claimants) {
    if (claiming.size() == 1 && by_folded.contains(folded))
      by_name[*claiming.begin()] = by_folded[folded];
  }
  std::vector<std::ptrdiff_t> places(names.size());
  std::ranges::transform(names, places.begin(), [&](const std::string& name) {
    return by_name.contains(name) ? by_name[name] : -1;
  });
  return places;
}

Reading Reading::Load(RecordReader saved) {
  Reading reading{.names = saved.Texts("names"), .na = saved.Texts("na")};
  for (const RecordReader& style : saved.Children("styles"))
    reading.styles.push_back(CellStyle::Load(style));
  RecordReader::Require(reading.styles.size() == reading.names.size(), "styles");
  return reading;
}

Record Reading::Save() const { return RecordOf("names", names, "styles", styles, "na", na); }

Reading Reading::Only(const std::vector<std::string>& wanted) const {
  const absl::flat_hash_set<std::string> kept(wanted.begin(), wanted.end());
  Reading part{.na = na};
  for (size_t k = 0; k < names.size(); ++k) {
    if (!kept.contains(names[k])) continue;
    part.names.push_back(names[k]);
    part.styles.push_back(styles[k]);
  }
  return part;
}

std::string Reading::Include(const std::string& name) {
  std::vector<Column> known;
  for (const std::string& each : names) known.push_back({each});
  if (const std::ptrdiff_t place = MatchNames({name}, known).front(); place >= 0)
    return names[static_cast<size_t>(place)];
  styles.emplace_back();
  return names.emplace_back(name);
}

bool Reading::IsNeedless(const Table& table) const {
  if (!na.empty() || !table.notation().na.empty()) return false;
  const std::vector<Column>& columns = table.columns();
  // Tables usually keep the order of training, so a wide one is matched in a single pass.
  auto column = columns.begin();
  for (size_t k = 0; k < names.size(); ++k) {
    column = std::ranges::find(column, columns.end(), names[k], &Column::name);
    if (column == columns.end()) column = std::ranges::find(columns, names[k], &Column::name);
    if (column == columns.end() ||
        (styles[k].format() != CellFormat::kPlain && styles[k].format() != CellFormat::kMoney) ||
        (column->is_text() && styles[k].kind != kCategory))
      return false;
  }
  return true;
}

absl::StatusOr<Table> Reading::Apply(const Table& table, uint64_t first_row) const {
  Notation notation = table.notation();
  GPSERVE_RETURN_IF_ERROR(CheckNotation(notation));
  notation.na.insert(notation.na.end(), na.begin(), na.end());
  const MissingMarks marks(notation.na);
  std::vector<Column> columns = table.columns();
  const bool beside_points = std::ranges::any_of(columns, HasFractions);
  std::vector<absl::Status> faults;
  for (size_t k = 0; const std::ptrdiff_t place : MatchNames(names, columns)) {
    const CellStyle& style = styles[k];
    const std::string& name = names[k++];
    if (place < 0) continue;
    Column& column = columns[static_cast<size_t>(place)];
    column.name = name;
    marks.Erase(column);
    if (style.kind == kDate && !column.is_text()) SpellDigits(column);
    absl::Status fault = style.kind == kDate ? CheckNoBareDate(column, first_row)
                                             : CheckBareNumbers(style, name, column.numbers);
    if (column.is_text() && style.kind != kCategory && style.kind != kUnsettled) {
      absl::StatusOr<std::vector<double>> values =
          ReadAs(style, column, notation, marks, beside_points, first_row);
      fault = values.status();
      if (values.ok()) column = {name, *std::move(values)};
    }
    if (!fault.ok()) faults.push_back(fault);
  }
  GPSERVE_RETURN_IF_ERROR(AllFaults(faults));
  return Table::Create(std::move(columns), table.rows());
}

}  // namespace gpserve
