#include "server/http/rows_reader.h"

#include "absl/strings/str_format.h"
#include "core/api/limits.h"

namespace gpserve::server {

absl::Status RowsReader::Open(bool is_array) {
  if (in_row_) {
    Json nested = Json::array();
    return Scalar(nested);
  }
  if (is_array) return NotAnObject();
  in_row_ = true;
  next_ = 0;
  return CheckLimit("rows", rows_ + 1, limits::kRows);
}

absl::Status RowsReader::Close() {
  in_row_ = false;
  ++rows_;
  return absl::OkStatus();
}

absl::Status RowsReader::Key(std::string& key) {
  GPSERVE_RETURN_IF_ERROR(Select(key));
  ColumnBuilder& column = columns_[next_++];
  if (column.size() > rows_) return CellError(key, rows_, "the row has this key twice");
  if (column.size() < rows_ && call_.Abandoned()) return absl::CancelledError();
  return column.PadTo(rows_);
}

absl::Status RowsReader::Scalar(Json& value) {
  return in_row_ ? columns_[next_ - 1].Add(value) : NotAnObject();
}

absl::Status RowsReader::MoveTo(v1::Table& table) {
  for (ColumnBuilder& column : columns_) {
    if (call_.Abandoned()) return absl::CancelledError();
    GPSERVE_RETURN_IF_ERROR(column.PadTo(rows_));
    column.MoveTo(table);
  }
  if (columns_.empty()) table.set_row_count(rows_);
  return absl::OkStatus();
}

// Points next_ at the column of this name. Rows mostly have their keys in one order, and a repeat
// within the first is left for the table's own check.
absl::Status RowsReader::Select(const std::string& name) {
  constexpr size_t kBytesOfAColumn = 512;
  if (next_ < columns_.size() && columns_[next_].name() == name) return absl::OkStatus();
  if (rows_ > 0) {
    for (; indexed_ < columns_.size(); ++indexed_) places_[columns_[indexed_].name()] = indexed_;
    if (const auto place = places_.find(name); place != places_.end()) {
      next_ = place->second;
      return absl::OkStatus();
    }
  }
  GPSERVE_RETURN_IF_ERROR(CheckLimit("columns", columns_.size() + 1, limits::kColumns));
  GPSERVE_RETURN_IF_ERROR(call_.memory().Grow(kBytesOfAColumn + 3 * name.size()));
  next_ = columns_.size();
  columns_.emplace_back(name, call_.memory());
  return absl::OkStatus();
}

absl::Status RowsReader::NotAnObject() const {
  return absl::InvalidArgumentError(
      absl::StrFormat(R"(row %d must be an object, such as {"x": 1.5, "kind": "a"})", rows_ + 1));
}

}  // namespace gpserve::server
