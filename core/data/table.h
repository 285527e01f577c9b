#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/column.h"

namespace gpserve {

// Columns of one length, with distinct names.
class Table {
 public:
  Table() = default;

  // `rows` is the length of a table without columns. With columns it must be 0 or their length.
  static absl::StatusOr<Table> Create(std::vector<Column> columns, size_t rows = 0,
                                      Notation notation = {});

  // Adds the rows of a table with the same columns, in any order. A column that has text in
  // either becomes text. On failure nothing changes.
  absl::Status Append(Table more);

  // The table of these rows, which may repeat.
  Table WithRows(const std::vector<size_t>& rows) const {
    Table part;
    for (const Column& column : columns_) part.columns_.push_back(column.WithRows(rows));
    part.rows_ = rows.size();
    part.notation_ = notation_;
    return part;
  }

  size_t rows() const { return rows_; }
  const std::vector<Column>& columns() const { return columns_; }
  const Notation& notation() const { return notation_; }
  std::vector<Column> TakeColumns() && { return std::move(columns_); }

  // An absent column is INVALID_ARGUMENT, with the nearest name that is present.
  absl::StatusOr<const Column*> Find(std::string_view name) const;

 private:
  std::vector<Column> columns_;
  size_t rows_ = 0;
  Notation notation_;
};

}  // namespace gpserve
