#include "core/data/row_context.h"

#include <algorithm>
#include <bit>

#include "absl/strings/numbers.h"
#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

absl::StatusOr<Numbers> NumbersNamed(const Table& table, const std::string& name,
                                     uint64_t first_row) {
  GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(name));
  return Numbers::Of(*column, first_row);
}

// The same for a number and for text that spells it. It is stored, so it must never change.
uint64_t HashAt(const Column& column, size_t row) {
  const std::optional<double> number =
      column.is_text() ? ParseNumber(column.text[row]) : column.numbers[row];
  if (number) return std::isnan(*number) ? 1 : std::bit_cast<uint64_t>(*number + 0.0) + 2;
  uint64_t hash = 1;
  for (const unsigned char byte : column.text[row]) hash = Random::Mix(hash + byte);
  return hash;
}

}  // namespace

std::optional<bool> FlagAt(const Column& column, size_t row) {
  bool flag = false;
  if (column.is_text() && absl::SimpleAtob(column.text[row], &flag)) return flag;
  const double number =
      column.is_text() ? ParseNumber(column.text[row]).value_or(NAN) : column.numbers[row];
  return number == 0 || number == 1 ? std::optional(number == 1) : std::nullopt;
}

RowContextReader RowContextReader::Load(RecordReader saved) {
  RowContextReader reader{
      saved.Text("time"),           saved.Number("first_time"),    saved.Number("last_time"),
      saved.Texts("group_columns"), saved.Count("hashed", 1) == 1, std::nullopt,
      saved.Text("exposure"),       saved.Text("censored"),        saved.Text("count")};
  reader.by_order = saved.Has("by_order") && saved.Count("by_order", 1) == 1;
  if (saved.Has("units")) reader.groups.emplace(saved.Child("units"));
  return reader;
}

Record RowContextReader::Save() const {
  return RecordOf("time", time, "first_time", first_time, "last_time", last_time, "group_columns",
                  group_columns, "hashed", hashed, "units", groups, "exposure", exposure,
                  "censored", censored, "count", count, "by_order", by_order);
}

Column RowContextReader::GroupKeys(const Table& table) const {
  Column keys{.name = {}, .numbers = std::vector<double>(table.rows(), NAN)};
  std::vector<uint64_t> hashes(table.rows());
  for (const std::string& name : group_columns) {
    const auto column = std::ranges::find(table.columns(), name, &Column::name);
    if (column == table.columns().end()) return keys;
    if (!hashed) return *column;
    for (size_t row = 0; row < hashes.size(); ++row)
      hashes[row] = Random::Mix(hashes[row] + HashAt(*column, row));
  }
  std::ranges::transform(hashes, keys.numbers.begin(),
                         [](uint64_t hash) { return static_cast<double>(hash >> 15U); });
  return keys;
}

absl::StatusOr<std::vector<double>> RowContextReader::ReadCounts(const Table& table,
                                                                 uint64_t first_row) const {
  if (count.empty() || !table.Find(count).ok()) return std::vector<double>(table.rows(), 1);
  GPSERVE_ASSIGN_OR_RETURN(const Numbers given, NumbersNamed(table, count, first_row));
  std::vector<double> counts = given.values();
  for (size_t row = 0; row < table.rows(); ++row) {
    if (std::isnan(counts[row])) counts[row] = 1;
    if (counts[row] < 0 || counts[row] > limits::kTotalCount)
      return CellError(count, first_row + row,
                       "the count is out of range; give a number from 0 to 1e9");
  }
  return counts;
}

absl::StatusOr<std::vector<RowContext>> RowContextReader::Read(const Table& table,
                                                               uint64_t first_row) const {
  std::vector<RowContext> row_contexts(empty() ? 0 : table.rows());
  if (!time.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers times, NumbersNamed(table, time, first_row));
    for (size_t row = 0; RowContext & row_context : row_contexts)
      row_context.time = times.values()[row++];
  }
  // A model is taken to serve for a quarter as long as it has learned, and this is midway.
  if (by_order)
    std::ranges::fill(row_contexts, RowContext{last_time + ((last_time - first_time) / 8)});
  if (groups) {
    for (size_t row = 0; const double code : groups->Codes(GroupKeys(table)))
      row_contexts[row++].group = code >= 0 ? static_cast<Index>(code) : RowContext::kNewGroup;
  }
  for (RowContext& row_context : row_contexts) row_context.kind = KindOf(row_context);
  if (!exposure.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers exposures, NumbersNamed(table, exposure, first_row));
    for (size_t row = 0; row < row_contexts.size(); ++row) {
      row_contexts[row].exposure = exposures.values()[row];
      const bool in_range = row_contexts[row].exposure >= 1 / limits::kExposure &&
                            row_contexts[row].exposure <= limits::kExposure;
      if (!in_range)
        return CellError(
            exposure, first_row + row,
            "the exposure is missing or out of range; give a positive number, from 1e-30 to 1e30");
    }
  }
  return row_contexts;
}

absl::Status RowContextReader::ReadCensoring(const Table& table, const std::vector<double>& targets,
                                             uint64_t first_row,
                                             std::vector<RowContext>& row_contexts) const {
  if (censored.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(censored));
  for (size_t row = 0; row < row_contexts.size(); ++row) {
    const std::optional<bool> flag = FlagAt(*column, row);
    if (!flag && !std::isnan(targets[row])) {
      return CellError(censored, first_row + row,
                       "give 1 or true if the true target is above the recorded one, and 0 or "
                       "false if it is that");
    }
    row_contexts[row].censored = flag.value_or(false);
  }
  return absl::OkStatus();
}

}  // namespace gpserve
