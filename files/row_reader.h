#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/header.h"
#include "files/lines.h"
#include "files/splitter.h"

namespace gpserve::files {

struct Row {
  size_t line = 0;         // where it starts
  Cells cells;             // one for each name in the header
  std::string fault = {};  // why it is bad, if the server is to flag or skip it
};

struct Assignment {
  std::string column;
  std::string value;
};

// The header and the rows of a file, or one row that was typed as COLUMN=VALUE arguments. It skips
// blank lines, a repeated header and any title above it, and empty rows and a total at the end.
class RowReader {
 public:
  // `expected` are names that the header should have. They tell it from a title above it.
  RowReader(std::unique_ptr<Input> input, const v1::FileFormat& format,
            const std::vector<std::string>& expected);
  explicit RowReader(const std::vector<Assignment>& assignments);

  const Cells& header() const { return header_.names(); }
  char separator() const { return separator_; }
  bool is_workbook() const { return lines_ && lines_->is_workbook(); }
  bool Has(std::string_view column) const { return header_.Find(column).has_value(); }

  // A Failure unless exactly one column has this name, in some letter case.
  size_t IndexOf(std::string_view column) const;

  // Checks names from a flag, where "a,b" is two columns unless the header has it as one.
  std::vector<std::string> Resolve(const std::vector<std::string>& names) const;

  // The first rows, up to a bounded number of cells. Empty rows have none. Look at them before
  // calling Next.
  const std::deque<Row>& Sample();

  // Returns false after the last row.
  bool Next(Row& row);

  // From now on, no row that starts with this category is taken for a total.
  void AllowCategory(const std::string& category);

  // A Failure if there are no rows.
  void RequireRows();

  // "FILE, line 3", to begin a message with.
  std::string Place(size_t line) const;

 private:
  bool ReadRecord(Row& row);
  bool ReadAhead();
  void ReadHeader(bool is_data, const std::vector<std::string>& expected);
  void Take(Row& row);
  void Accept(Row& row);
  void Finish();
  void SettleDoubtful();
  std::string WidthFault(const Row& row) const;

  std::unique_ptr<Input> input_;
  v1::BadRows bad_rows_ = v1::BAD_ROWS_ERROR;
  std::optional<Lines> lines_;
  std::optional<Splitter> splitter_;
  char separator_ = ',';
  Header header_;
  size_t header_line_ = 0;
  std::deque<Row> ahead_;
  // What follows them decides whether these are data: empty rows, a total, or a title.
  std::vector<Row> doubtful_;
  Row spare_;  // whose memory the next row reuses
  size_t empty_rows_ = 0;
  size_t surplus_rows_ = 0;  // empty ones that `doubtful_` had no room for
  size_t skipped_rows_ = 0;
  size_t sampled_bytes_ = 0;
  size_t total_line_ = SIZE_MAX;  // from which rows are flagged
  size_t accepted_ = 0;
  size_t last_accepted_line_ = 0;
  bool total_is_a_category_ = false;
};

}  // namespace gpserve::files
