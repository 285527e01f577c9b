#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "files/row_reader.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::files {

// How the cells of one column travel. The server reads them.
enum class Packing : uint8_t {
  kCompact,  // as numbers, which is far cheaper, in any batch where the server would read the same
  kExact,    // as numbers only if their spelling can be restored, so never 1.0 or NA
  kText,
  kNothing,  // every cell is sent as missing
};

struct ColumnPlan {
  std::string name;
  Packing packing;
};

struct Batch {
  v1::Table table;            // one column for each plan, in their order
  size_t first_row = 0;       // the number of rows in earlier batches
  std::vector<size_t> lines;  // for each row
};

// Adds the table of a later batch.
void AppendRows(v1::Table& table, v1::Table more);

// Lengthens a table to `rows` by going round its rows again.
void RepeatRows(v1::Table& table, size_t rows);

// Turns rows of text into tables that each fit in a message.
class BatchReader {
 public:
  static constexpr size_t kMessageBytes = 1 << 20;
  // For rows that must travel together. The server's own limit is lower.
  static constexpr size_t kLargestMessageBytes = 1 << 30;

  BatchReader(RowReader& reader, const std::vector<ColumnPlan>& plans, v1::Notation notation);

  std::optional<Batch> Next(size_t max_rows = SIZE_MAX, size_t max_bytes = kMessageBytes);

  // Every row, in one batch.
  Batch All();

 private:
  struct Column : ColumnPlan {
    size_t index;
    Cells cells = {};                 // of the batch; their memory is reused
    bool rules_out_versions = false;  // by the cells so far
  };

  bool KeepsMeaning(Column& column, std::span<const std::string> cells) const;
  void Pack(Column& column, size_t rows, v1::Column& packed) const;

  RowReader& reader_;
  v1::Notation notation_;
  std::vector<Column> columns_;
  Row row_;
  size_t rows_ = 0;
};

}  // namespace gpserve::files
