#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/input/decimal_mark.h"
#include "client/input/row_reader.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// How the cells of one column are read.
enum class Reading : uint8_t {
  kNumbers,
  kDates,
  kText,
  kNumbersOrDates,  // the first value settles which
  kAnything,        // the first value settles which
  kVerbatim,        // as text, with NA left as it is
  kNothing,         // every cell is sent as missing
};

struct ColumnPlan {
  std::string name;
  Reading reading;
};

// How to read the predictors that a model uses, as the types that it learned. The rows may lack the
// column of groups, and are then all of new ones.
std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows);
ColumnPlan TargetPlan(const v1::ModelInfo& model);

// The names that the header of a file for this model may have.
std::vector<std::string> ColumnNames(const v1::ModelInfo& model);

// Where rows come from, as the user said it.
struct Source {
  std::vector<std::string> arguments;  // a file, or COLUMN=VALUE
  bool decimal_comma = false;
};

struct Batch {
  v1::Table table;            // one column for each plan, in their order
  size_t first_row = 0;       // the number of rows in earlier batches
  std::vector<size_t> lines;  // for each row
};

// Lengthens a table to `rows` by going round its rows again.
void RepeatRows(v1::Table& table, size_t rows);

// Turns rows of text into tables that each fit in a message.
class BatchReader {
 public:
  static constexpr size_t kMessageBytes = 1 << 20;
  // For rows that must travel together. The server's own limit is lower.
  static constexpr size_t kLargestMessageBytes = 1 << 30;

  BatchReader(RowReader& reader, const std::vector<ColumnPlan>& plans, bool decimal_comma);

  std::optional<Batch> Next(size_t max_rows = SIZE_MAX, size_t max_bytes = kMessageBytes);

  // Every row, in one batch.
  Batch All();

 private:
  struct Column : ColumnPlan {
    size_t index;
  };

  // Returns the number of bytes added.
  size_t Append(const Row& row, Column& column, v1::Column& values);
  double ToNumber(const Row& row, const Column& column);

  RowReader& reader_;
  DecimalMark decimal_mark_;
  std::vector<Column> columns_;
  Row row_;
  size_t rows_ = 0;
};

}  // namespace gpserve::client
