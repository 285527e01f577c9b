#pragma once

#include <span>
#include <vector>

#include "core/data/record_reader.h"
#include "core/data/training_rows.h"

namespace gpserve {

// How many rows a sample for drift holds, of a table with so many columns.
size_t DriftSampleSize(size_t columns);

// Whether these cells rise or fall throughout, or each of a few values comes in one run. The order
// of rows that were sorted says nothing of how they depend on each other.
bool LooksSorted(std::vector<double> cells);

// A missing time becomes the one before it.
Vector WithTimesFilled(Vector times);

// The training rows of which the columns' profiles are made.
struct ProfiledRows {
  struct Draw {
    RowIndices index = {};     // into the table
    Vector counts = {};        // with copies discounted
    Vector observations = {};  // with them all; empty if the table has none
  };

  // The structure has a context for each of `rows`, and `targets` a value for each row of the
  // table.
  static ProfiledRows Of(const TrainingRows& rows, const Structure& structure,
                         std::span<const double> targets, size_t columns);
  static ProfiledRows Load(RecordReader saved);
  Record Save() const;

  Draw counted = {};  // for the histograms; it is not stored
  Draw sample = {};   // whose cells are kept
  // For each row of the sample, or empty. Without a time, rows have their places in the file,
  // or -1 if equal rows from several places were merged.
  Vector times = {};
  Vector groups = {};
  double copies = 0;  // the share of the pairs of observations that are copies of each other
};

}  // namespace gpserve
