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

// How an asked row stands to the training rows. One that is before their first time counts as
// later, and so does a later one of a new group.
enum class RowKind : uint8_t { kLikeTraining, kNewGroup, kLater };
inline constexpr size_t kRowKinds = 3;

// What a row is apart from its features: when it was seen, of what, and for how long.
struct RowContext {
  static constexpr Index kNewGroup = -1;

  double time = NAN;
  Index group = kNewGroup;  // a patient, say, who has several rows
  double exposure = 1;
  bool censored = false;  // whether its true target is above the recorded one
  RowKind kind = RowKind::kLikeTraining;
};

// An empty list stands for rows that are all alike.
inline const RowContext& RowContextAt(std::span<const RowContext> row_contexts, Index row) {
  static constexpr RowContext kUsual;
  return row_contexts.empty() ? kUsual : row_contexts[static_cast<size_t>(row)];
}

// What a cell says of censoring, if it is 0, 1, true or false.
std::optional<bool> FlagAt(const Column& column, size_t row);

// Reads the contexts of a table's rows. A name is empty if there is no such column.
struct RowContextReader {
  static RowContextReader Load(RecordReader saved);
  Record Save() const;

  bool timed() const { return !time.empty() || by_order; }
  bool empty() const { return !timed() && !groups && exposure.empty() && censored.empty(); }
  Index group_count() const { return groups ? std::ssize(groups->labels()) : 0; }

  RowKind KindOf(const RowContext& row) const {
    if (row.time < first_time || row.time > last_time) return RowKind::kLater;
    return groups && row.group == RowContext::kNewGroup ? RowKind::kNewGroup
                                                        : RowKind::kLikeTraining;
  }

  // One for each row, or none at all if it reads nothing. Only rows that are learned from or scored
  // say whether they are censored. Errors count rows from `first_row`.
  absl::StatusOr<std::vector<RowContext>> Read(const Table& table, uint64_t first_row) const;
  // Needs a flag in each row whose target is not NaN.
  absl::Status ReadCensoring(const Table& table, const std::vector<double>& targets,
                             uint64_t first_row, std::vector<RowContext>& row_contexts) const;
  // How many observations each row stands for. Without a count, it is one.
  absl::StatusOr<std::vector<double>> ReadCounts(const Table& table, uint64_t first_row) const;

  // A column that is equal for the rows of one group. Without one of their columns, every row is of
  // a new group.
  Column GroupKeys(const Table& table) const;

  std::string time = {};
  double first_time = 0;
  double last_time = 0;
  std::vector<std::string> group_columns = {};
  bool hashed = true;  // whether a group is known by a hash of its cells, or else by its one cell
  std::optional<Categories> groups = {};
  std::string exposure = {};
  std::string censored = {};
  std::string count = {};
  // Whether the time was the order of the training rows. Every asked row is then later.
  bool by_order = false;
};

}  // namespace gpserve
