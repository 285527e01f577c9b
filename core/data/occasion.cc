#include "core/data/occasion.h"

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

OccasionReader OccasionReader::Load(RecordReader saved) {
  OccasionReader reader{saved.Text("time"),        saved.Number("first_time"),
                        saved.Number("last_time"), saved.Text("group"),
                        saved.Texts("shared"),     std::nullopt,
                        saved.Text("exposure"),    saved.Text("censored")};
  if (saved.Has("units")) reader.units.emplace(saved.Child("units"));
  return reader;
}

Record OccasionReader::Save() const {
  return RecordOf("time", time, "first_time", first_time, "last_time", last_time, "group", group,
                  "shared", shared, "units", units, "exposure", exposure, "censored", censored);
}

absl::StatusOr<Column> OccasionReader::UnitKeys(const Table& table) const {
  Column keys{.name = {}, .numbers = std::vector<double>(table.rows(), NAN)};
  if (!group.empty()) {
    // Without the column, every row is of a new group.
    const auto column = std::ranges::find(table.columns(), group, &Column::name);
    return column == table.columns().end() ? keys : *column;
  }
  std::vector<uint64_t> hashes(table.rows());
  for (const std::string& name : shared) {
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(name));
    for (size_t row = 0; row < hashes.size(); ++row)
      hashes[row] = Random::Mix(hashes[row] + HashAt(*column, row));
  }
  std::ranges::transform(hashes, keys.numbers.begin(),
                         [](uint64_t hash) { return static_cast<double>(hash >> 15U); });
  return keys;
}

absl::StatusOr<std::vector<Occasion>> OccasionReader::Read(const Table& table,
                                                           uint64_t first_row) const {
  std::vector<Occasion> occasions(empty() ? 0 : table.rows());
  if (!time.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers times, NumbersNamed(table, time, first_row));
    for (size_t row = 0; Occasion & occasion : occasions) occasion.time = times.values()[row++];
  }
  if (units) {
    GPSERVE_ASSIGN_OR_RETURN(const Column keys, UnitKeys(table));
    for (size_t row = 0; const double code : units->Codes(keys))
      occasions[row++].unit = code >= 0 ? static_cast<Index>(code) : Occasion::kNewUnit;
  }
  for (Occasion& occasion : occasions) occasion.familiar = IsFamiliar(occasion);
  if (!exposure.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers exposures, NumbersNamed(table, exposure, first_row));
    for (size_t row = 0; row < occasions.size(); ++row) {
      occasions[row].exposure = exposures.values()[row];
      const bool in_range = occasions[row].exposure >= 1 / limits::kExposure &&
                            occasions[row].exposure <= limits::kExposure;
      if (!in_range)
        return CellError(
            exposure, first_row + row,
            "the exposure is missing or out of range; give a positive number, from 1e-30 to 1e30");
    }
  }
  return occasions;
}

absl::Status OccasionReader::ReadCensoring(const Table& table, const std::vector<double>& targets,
                                           uint64_t first_row,
                                           std::vector<Occasion>& occasions) const {
  if (censored.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(censored));
  for (size_t row = 0; row < occasions.size(); ++row) {
    const std::optional<bool> flag = FlagAt(*column, row);
    if (!flag && !std::isnan(targets[row])) {
      return CellError(censored, first_row + row,
                       "give 1 or true if the true target is above the recorded one, and 0 or "
                       "false if it is that");
    }
    occasions[row].censored = flag.value_or(false);
  }
  return absl::OkStatus();
}

}  // namespace gpserve
