#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/reading/cell_style.h"
#include "core/reading/missing_marks.h"

namespace gpserve {

// A column of text, as numbers in one style.
struct Attempt {
  CellStyle style;
  std::vector<double> values = {};
  std::vector<size_t> strays = {};  // the rows that do not suit the style
  bool mixes_units = false;
};

// The best attempt at a column. If another does as well and gives other values, the cells alone
// cannot say which is meant.
struct Parsing {
  // `known` has the kind, and whatever else was stated or learned. Its convention binds every cell
  // that could be read in two ways. The rows where `idle` is true are never strays.
  static Parsing Of(const Column& column, const CellStyle& known, const MissingMarks& marks,
                    const std::vector<bool>& idle = {});

  // Ends the doubt, if this is the convention of one of the two.
  void Prefer(const std::string& convention);
  // Whether the cells in doubt are like 1.234, and not like 1,234.
  bool DoubtIsOfPoints() const { return rival && rival->style.grouped; }
  // What is wrong with the best, and what would settle it. Errors count rows from `first_row`.
  absl::Status Fault(const Column& column, uint64_t first_row) const;

  Attempt best;
  std::optional<Attempt> rival = {};
};

// The style of this kind, with the convention that the notation states for it.
CellStyle StatedStyle(CellStyle::Kind kind, const Notation& notation);

// What most of a column's cells are.
CellStyle::Kind KindOfMost(const Column& column, const Notation& notation);

// If every value of a column is a date such as 20240131, writes them all as 2024-01-31, and says
// so.
bool SpellDigits(Column& column);

// Whether it has numbers that are not whole, whose text must have had a decimal point.
bool HasFractions(const Column& column);

// Whether it has both. Such text was not written as the table's numbers were, so those say nothing
// of its decimal mark.
bool MixesTextAndNumbers(const Column& column);

// Refuses a notation that means nothing.
absl::Status CheckNotation(const Notation& notation);

// One error that tells of the faults of all the columns, and has the place of the first; or else
// OK.
absl::Status AllFaults(const std::vector<absl::Status>& faults);

}  // namespace gpserve
