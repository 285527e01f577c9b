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
#include "core/data/training_rows.h"

namespace gpserve {

// Turns the cells of one predictor into features.
class ColumnEncoding {
 public:
  virtual ~ColumnEncoding() = default;

  virtual size_t width() const = 0;

  // One number for each row, for Write: the value, or the code of the category.
  virtual absl::StatusOr<Numbers> Read(const Column& column, uint64_t first_row) const {
    return Numbers::Of(column, first_row);
  }

  virtual bool is_categorical() const { return false; }

  // Writes NaN for a cell that training says nothing about. Returns how strange the cell is in
  // itself, as a squared distance in which 1 is the reach of the training rows.
  virtual double Write(double cell, std::span<float> features) const = 0;

  // For an encoding that has seen the targets, writes what it would have been without this row's.
  virtual void WriteForTraining(size_t /*training_row*/, double cell,
                                std::span<float> features) const {
    Write(cell, features);
  }

  virtual Record Save() const = 0;
};

// A few numbers that describe the target of each training row, such as its rank.
struct Responses {
  size_t width = 0;
  std::vector<float> values;
};

// Each of these fills in `summary`, and returns null for a column that says nothing.
std::unique_ptr<ColumnEncoding> LearnNumeric(std::span<const double> column,
                                             const TrainingRows& rows, std::optional<Inputs> inputs,
                                             ColumnSummary& summary);
std::unique_ptr<ColumnEncoding> LearnPeriodic(std::span<const double> column,
                                              const TrainingRows& rows, double period,
                                              ColumnSummary& summary);
std::unique_ptr<ColumnEncoding> LearnCategorical(const Column& column, Categories categories,
                                                 const TrainingRows& rows,
                                                 const Responses& responses,
                                                 ColumnSummary& summary);

std::unique_ptr<ColumnEncoding> LoadNumeric(RecordReader saved);
std::unique_ptr<ColumnEncoding> LoadCategorical(RecordReader saved);

// The height of an indicator. Indicators are not standardised, or rare ones would dominate.
inline constexpr float kIndicatorHeight = 1.5F;

}  // namespace gpserve
