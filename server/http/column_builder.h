#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "gpserve/v1/gpserve.pb.h"
#include "server/base/budget.h"
#include "server/http/json_scanner.h"

namespace gpserve::server {

// Gathers JSON cells into a column: of numbers, of text, or of numbers beside text.
// What the text means is for the model to decide, as it is for a file's.
class ColumnBuilder {
 public:
  ColumnBuilder(const std::string& name, Lease& memory);

  const std::string& name() const { return column_->name(); }
  size_t size() const { return std::max(column_->numbers_size(), column_->text_size()); }

  // Null is a missing cell.
  absl::Status Add(Json& cell);
  absl::Status PadTo(size_t rows);

  void MoveTo(v1::Table& table) { table.mutable_columns()->AddAllocated(column_.release()); }

 private:
  absl::Status AddNumber(double number);
  absl::Status AddText(std::string text);

  std::unique_ptr<v1::Column> column_;
  Lease& memory_;
};

}  // namespace gpserve::server
