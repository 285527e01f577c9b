#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/input/batch_reader.h"

namespace gpserve::client {

// Reads a file for a fit. The options, and otherwise its first rows, decide each column's type.
class TrainingReader {
 public:
  TrainingReader(RowReader& reader, const v1::FitRequest& fit, bool decimal_comma);

  std::optional<Batch> Next();

  // The positions, from 1, of columns that hold values but are left out for want of a name.
  const std::vector<size_t>& unnamed_columns() const { return unnamed_columns_; }

  // The predictors that hold dates, which travel as numbers.
  const std::vector<std::string>& dates() const { return dates_; }

 private:
  void HoldUntilTargetIsKnown();

  std::vector<size_t> unnamed_columns_;
  std::vector<std::string> dates_;
  std::optional<BatchReader> batches_;
  // Whether batches end with the target twice: as numbers, then as it was written.
  bool target_is_doubled_ = false;
  bool target_is_labels_ = false;
  std::deque<Batch> held_;
};

}  // namespace gpserve::client
