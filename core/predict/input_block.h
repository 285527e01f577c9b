#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/data/training_set.h"
#include "core/predict/repeat_memory.h"

namespace gpserve {

// Consecutive rows of a table, encoded. A row with a cell that training says nothing about becomes
// several completions, each filled in from a similar training row; its answer is their average.
struct InputBlock {
  size_t first = 0;           // in the table
  FloatMatrix x;              // the completions
  std::vector<Index> starts;  // where each row's completions start, and then where the last end
  std::vector<double> novelty;
  // If it is 0, a row's completions are averaged just as they are. Or else they are a sample, and
  // each is smoothed over at least so many neighbours.
  size_t smoothing = 0;
  std::vector<RowContext> row_contexts = {};  // of the completions, or none at all

  // What the training rows with the very same predictors had for targets. There is one for each
  // row, or none at all.
  std::vector<RepeatMemory::Recall> repeats = {};

  // Rows that need no completing.
  static InputBlock Of(Features x);
  static InputBlock Of(const TrainingSet& set);
  // Completes the rows that have unknown features from the first few donors.
  static InputBlock Of(const TrainingSet& set, Features donors);

  InputBlock Rows(size_t from, size_t count) const;
  InputBlock WithFeatures(const std::vector<Index>& kept) const;
  // For each row, the mean of its completions.
  FloatMatrix Means() const;

  size_t rows() const { return starts.size() - 1; }
  Index start(size_t row) const { return starts[row]; }
  Index count(size_t row) const { return starts[row + 1] - starts[row]; }
  const RowContext& row_context(size_t row) const { return RowContextAt(row_contexts, start(row)); }
  Features completions(size_t row) const { return x.middleRows(start(row), count(row)); }
};

// Splits a block into the longest runs of rows of one kind, and visits those
// in order with the index of their first row.
void ForEachRun(const InputBlock& block, absl::FunctionRef<void(size_t, const InputBlock&)> visit);

}  // namespace gpserve
