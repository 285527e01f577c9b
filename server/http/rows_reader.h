#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "server/http/column_builder.h"
#include "server/http/json_scanner.h"

namespace gpserve::server {

// Turns the inside of a list of objects into a table. Its columns are in the order in which they
// first appear, and a key that a row lacks is a missing cell.
class RowsReader final : public JsonVisitor {
 public:
  explicit RowsReader(Call& call) : call_(call) {}

  absl::Status Open(bool is_array) override;
  absl::Status Close() override;
  absl::Status Key(std::string& key) override;
  absl::Status Scalar(Json& value) override;

  bool in_row() const { return in_row_; }
  size_t rows() const { return rows_; }

  absl::Status MoveTo(v1::Table& table);

 private:
  absl::Status Select(const std::string& name);
  absl::Status NotAnObject() const;

  Call& call_;
  std::vector<ColumnBuilder> columns_;
  std::unordered_map<std::string, size_t> places_;
  size_t indexed_ = 0;  // the columns that places_ has so far
  size_t next_ = 0;     // the column after that of the last key
  size_t rows_ = 0;     // that are complete
  bool in_row_ = false;
};

}  // namespace gpserve::server
