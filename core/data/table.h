#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gpserve {

// One named column, of numbers or of text. NaN and empty text are missing.
struct Column {
  std::string name;
  std::vector<double> numbers = {};
  std::vector<std::string> text = {};

  bool is_text() const { return !text.empty(); }
  size_t size() const { return is_text() ? text.size() : numbers.size(); }
};

// Columns of one length, with distinct names.
class Table {
 public:
  Table() = default;

  // `rows` is the length of a table without columns. With columns it must be 0 or their length.
  static absl::StatusOr<Table> Create(std::vector<Column> columns, size_t rows = 0);

  // Adds the rows of a table with the same columns, in any order. On failure nothing changes.
  absl::Status Append(Table more);

  size_t rows() const { return rows_; }
  const std::vector<Column>& columns() const { return columns_; }

  // An absent column is INVALID_ARGUMENT, with the nearest name that is present.
  absl::StatusOr<const Column*> Find(std::string_view name) const;

 private:
  std::vector<Column> columns_;
  size_t rows_ = 0;
};

}  // namespace gpserve
