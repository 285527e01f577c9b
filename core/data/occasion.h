#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/categories.h"
#include "core/data/record_reader.h"
#include "core/data/table.h"
#include "core/math/matrix.h"

namespace gpserve {

// What a row is apart from its features: when it was seen, of what, and for how long.
struct Occasion {
  static constexpr Index kNewUnit = -1;

  double time = NAN;
  Index unit = kNewUnit;  // a patient, say, who has several rows
  double exposure = 1;
  bool censored = false;  // whether its true target is above the recorded one
  // Whether it is like a training row: of a known unit, and within the times that were seen.
  bool familiar = true;
};

// An empty list stands for rows that are all alike.
inline const Occasion& OccasionAt(std::span<const Occasion> occasions, Index row) {
  static constexpr Occasion kUsual;
  return occasions.empty() ? kUsual : occasions[static_cast<size_t>(row)];
}

// What a cell says of censoring, if it is 0, 1, true or false.
std::optional<bool> FlagAt(const Column& column, size_t row);

// Reads the occasions of a table's rows. A name is empty if there is no such column.
struct OccasionReader {
  static OccasionReader Load(RecordReader saved);
  Record Save() const;

  bool empty() const { return time.empty() && !units && exposure.empty() && censored.empty(); }
  Index unit_count() const { return units ? std::ssize(units->labels()) : 0; }

  bool IsFamiliar(const Occasion& occasion) const {
    const bool beyond = occasion.time < first_time || occasion.time > last_time;
    return !beyond && (!units || occasion.unit != Occasion::kNewUnit);
  }

  // One for each row, or none at all if it reads nothing. Only rows that are learned from or scored
  // say whether they are censored. Errors count rows from `first_row`.
  absl::StatusOr<std::vector<Occasion>> Read(const Table& table, uint64_t first_row) const;
  // Needs a flag in each row whose target is not NaN.
  absl::Status ReadCensoring(const Table& table, const std::vector<double>& targets,
                             uint64_t first_row, std::vector<Occasion>& occasions) const;
  // A column that is equal for the rows of one unit.
  absl::StatusOr<Column> UnitKeys(const Table& table) const;

  std::string time = {};
  double first_time = 0;
  double last_time = 0;
  // A unit is a value of the first, or else the values of the columns in the second.
  std::string group = {};
  std::vector<std::string> shared = {};
  std::optional<Categories> units = {};
  std::string exposure = {};
  std::string censored = {};
};

}  // namespace gpserve
