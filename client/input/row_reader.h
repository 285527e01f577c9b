#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/input/lines.h"
#include "client/input/splitter.h"

namespace gpserve::client {

struct Row {
  size_t line = 0;  // where it starts
  Cells cells;      // at least one for each name in the header
};

struct Assignment {
  std::string column;
  std::string value;
};

// A command's argument as COLUMN=VALUE, or nothing if it is a file.
std::optional<Assignment> ParseAssignment(const std::string& argument);

// The header and the rows of a CSV file, or one row that was typed as COLUMN=VALUE arguments. There
// is always at least one row.
class RowReader {
 public:
  // `expected` are names that the header should have. They tell it from a title above it.
  RowReader(const std::string& path, const std::vector<std::string>& expected);
  explicit RowReader(const std::vector<Assignment>& assignments);

  // One file, or else any number of assignments.
  static RowReader FromArguments(const std::vector<std::string>& arguments,
                                 const std::vector<std::string>& expected);

  // An unnamed column has an empty name.
  const Cells& header() const { return header_; }
  char separator() const { return separator_; }
  bool Has(std::string_view column) const;
  // A Failure unless exactly one column has this name.
  size_t IndexOf(std::string_view column) const;
  // Checks names from a flag, where "a,b" is two columns unless the header has it as one.
  std::vector<std::string> Resolve(const std::vector<std::string>& names) const;

  // The first rows, up to a bounded number of cells. Look at them before calling Next.
  const std::deque<Row>& Sample();

  // Returns false after the last row.
  bool Next(Row& row);

  // "FILE, line 3", to begin a message with.
  std::string Place(size_t line) const;

 private:
  bool ReadRecord(Row& row);
  bool ReadRow(Row& row);
  void ReadHeader(size_t line);
  void CheckWidth(Row& row) const;

  std::optional<Lines> lines_;
  std::optional<Splitter> splitter_;
  char separator_ = ',';
  Cells header_;
  size_t header_line_ = 0;
  std::deque<Row> ahead_;
  size_t empty_rows_ = 0;
  size_t total_line_ = 0;  // of the latest row, if it starts with "Total"
};

}  // namespace gpserve::client
