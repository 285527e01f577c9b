#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/summary.h"
#include "core/data/categories.h"
#include "core/data/cells.h"
#include "core/data/table.h"
#include "core/data/training_rows.h"
#include "core/math/matrix.h"
#include "core/text/dates.h"

namespace gpserve {

// Turns the cells of one predictor into features.
class ColumnEncoding {
 public:
  virtual ~ColumnEncoding() = default;

  virtual size_t width() const = 0;

  // What Write needs of each row: its value, the code of its category, or its very features.
  virtual absl::StatusOr<Numbers> Read(const Column& column, uint64_t first_row) const {
    return Numbers::Of(column, first_row);
  }

  // The same, for an encoding that may look at the table's other columns too.
  virtual absl::StatusOr<Numbers> ReadAmong(const Column& column, const Table& /*table*/,
                                            uint64_t first_row) const {
    return Read(column, first_row);
  }
  virtual bool is_categorical() const { return false; }

  // Writes NaN for a cell that training says too little about: one in a state that it never saw, or
  // whose Trust is no more than `doubt`. Returns how strange the cell is in itself, as a squared
  // distance in which 1 is the reach of the training rows.
  virtual double Write(std::span<const double> cell, double doubt,
                       std::span<float> features) const = 0;

  virtual Record Save() const = 0;
};

// How far a state such as "blank", seen in so many rows, is known by those rows. For the rest it is
// taken as an unknown value.
inline double Trust(double rows) { return std::clamp((rows - 2) / 23, 0.0, 1.0); }
// Less than any trust, for the rows that are learned from.
inline constexpr double kNoDoubt = -1;

// The level of each training row in a categorical column. A blank is one more, after the others.
struct Levels {
  Categories categories;
  std::vector<Index> of_row;
  std::vector<double> counts;

  static Levels Of(const Column& column, Categories categories, const TrainingRows& rows);
  // If not, some have no indicator, and all of them get random effects.
  bool all_indicated() const;
};

// Each of these fills in `summary`, and returns null for a column that says nothing.
std::unique_ptr<ColumnEncoding> LearnNumeric(std::span<const double> column,
                                             const TrainingRows& rows, std::optional<Inputs> inputs,
                                             ColumnSummary& summary);

// `effects` has a row of further features for each level, or is empty.
std::unique_ptr<ColumnEncoding> LearnCategorical(const Levels& levels, const FloatMatrix& effects,
                                                 ColumnSummary& summary);

// The phase of a column that says something.
std::unique_ptr<ColumnEncoding> LearnPeriodic(std::span<const double> column,
                                              const TrainingRows& rows, double period);

// An indicator for each of some days of the calendar, of a column of dates.
std::unique_ptr<ColumnEncoding> EncodeDays(std::vector<CalendarDay> days);

std::unique_ptr<ColumnEncoding> LoadDays(RecordReader saved);
std::unique_ptr<ColumnEncoding> LoadNumeric(RecordReader saved);
std::unique_ptr<ColumnEncoding> LoadCategorical(RecordReader saved);

// The height of an indicator. Indicators are not standardised, or rare ones would dominate.
inline constexpr float kIndicatorHeight = 1.5F;

}  // namespace gpserve
