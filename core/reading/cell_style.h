#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/column.h"
#include "core/api/summary.h"
#include "core/data/record_reader.h"

namespace gpserve {

// How the cells of one column are written.
struct CellStyle {
  enum Kind : uint8_t {
    kCategory,
    kAmount,
    kDate,
    kTime,
    kDateOrDays,  // of a column that was declared to hold days since 1970
    kUnsettled,   // of a column that was empty
    kAnyNumber,   // of a model that was stored without its styles
  };

  static CellStyle Load(RecordReader saved);
  Record Save() const;
  CellFormat format() const;

  Kind kind = kCategory;
  std::string convention = {};  // the decimal mark or the date format, if the cells showed it
  std::string unit = {};
  bool grouped = false;    // as in Amount
  bool above_one = false;  // whether hardly any amount is a fraction of 1
};

// The cells that the user says are missing, beside the usual ones.
class MissingMarks {
 public:
  explicit MissingMarks(const std::vector<std::string>& stated);

  bool empty() const { return texts_.empty(); }
  bool IsStated(const std::string& cell) const;
  bool IsStated(double number) const;
  // Makes those cells blank.
  void Erase(Column& column) const;

 private:
  std::vector<std::string> texts_;
  std::vector<double> numbers_;
};

// A column of text, as numbers in one style.
struct Parsing {
  CellStyle style;
  std::vector<double> values = {};
  std::vector<size_t> strays = {};      // the rows that do not suit the style
  std::optional<size_t> odd_unit = {};  // the first row whose unit is not that of the others
};

// The best way to read a column as one kind. If another does as well and gives other values, the
// cells alone cannot say which is meant.
struct Parsings {
  // It passes over the rows where `idle`, unless that is empty, is true.
  static Parsings Of(const Column& column, CellStyle::Kind kind, const Notation& notation,
                     const std::vector<bool>& idle);

  // Ends the doubt, if this is the convention of one of the two.
  void Prefer(const std::string& convention);
  // Whether the cells in doubt are like 1.234, which is a fraction unless something says otherwise.
  bool DoubtIsOfPoints() const { return rival && rival->style.grouped; }
  // What is wrong with the best, and what would settle it. Errors count rows from `first_row`.
  absl::Status Fault(const Column& column, uint64_t first_row) const;

  Parsing best;
  std::optional<Parsing> rival = {};
};

// What most of a column's cells are.
CellStyle::Kind KindOfMost(const Column& column, const Notation& notation);

// Refuses a notation that means nothing.
absl::Status CheckNotation(const Notation& notation);

// One error that tells of them all, and has the place of the first. OK if there are none.
absl::Status Together(const std::vector<absl::Status>& faults);

}  // namespace gpserve
