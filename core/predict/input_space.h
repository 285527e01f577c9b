#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/data/encoder.h"
#include "core/predict/witnesses.h"
#include "core/train/recipe.h"

namespace gpserve {

// Consecutive rows of a table, encoded. A row with a cell that training says nothing about becomes
// several completions, each filled in from a similar training row; its answer is their average.
struct InputBlock {
  size_t first = 0;           // in the table
  FloatMatrix x;              // the completions
  std::vector<Index> starts;  // where each row's completions start, and then where the last end
  std::vector<double> novelty;
  // Whether a row's completions are a sample to smooth, or else are averaged just as they are.
  bool smooth = false;
  std::vector<Occasion> occasions = {};  // of the completions, or none at all

  // Rows that need no completing.
  static InputBlock Of(Features x);
  static InputBlock Of(const TrainingSet& set);
  InputBlock Rows(size_t from, size_t count) const;
  // For each row, the mean of its completions.
  FloatMatrix Means() const;

  size_t rows() const { return starts.size() - 1; }
  Index start(size_t row) const { return starts[row]; }
  Index count(size_t row) const { return starts[row + 1] - starts[row]; }
  const Occasion& occasion(size_t row) const { return OccasionAt(occasions, start(row)); }
  Features completions(size_t row) const { return x.middleRows(start(row), count(row)); }
};

// Splits a block into the longest runs of rows to which `side` gives one answer, and visits those
// in order with the index of their first row.
void ForEachRun(const InputBlock& block, absl::FunctionRef<bool(const Occasion&)> side,
                absl::FunctionRef<void(size_t, const InputBlock&)> visit);

// Where the training rows lie.
struct Landmarks {
  FloatMatrix points;
  Index donors = 0;          // the first this many points are a random sample of the rows
  Eigen::RowVectorXf scale;  // of each feature, so that nearly all rows are within 1 of a point
  // A larger sample. With it, completions are an even selection of many similar rows, to be
  // smoothed.
  FloatMatrix sample = {};
};

// How a model sees the rows that it is asked about.
class InputSpace {
 public:
  InputSpace(Encoder encoder, Landmarks landmarks, OccasionReader occasions,
             std::optional<Witnesses> witnesses);
  explicit InputSpace(RecordReader saved);
  Record Save() const;

  Index dimensions() const { return static_cast<Index>(encoder_.width()); }

  const OccasionReader& occasions() const { return occasions_; }
  const Encoder& encoder() const { return encoder_; }
  const Eigen::RowVectorXf& scale() const { return landmarks_.scale; }
  const std::optional<Witnesses>& witnesses() const { return witnesses_; }
  // Random training rows, to which the witnesses belong.
  Features sample() const {
    return landmarks_.sample.rows() > 0 ? Features(landmarks_.sample)
                                        : Features(landmarks_.points.topRows(landmarks_.donors));
  }

  // Checks the whole table first. Errors count rows from `first_row`.
  absl::StatusOr<UnseenCategories> ForEachBlock(
      const Table& table, size_t rows, uint64_t first_row,
      absl::FunctionRef<void(const InputBlock&)> visit) const;

  // One row of features for each row of the table: the mean of its completions.
  absl::StatusOr<FloatMatrix> Encode(const Table& table, uint64_t first_row) const;

 private:
  void Complete(const Encoder::Cells& cells, InputBlock& block) const;
  FloatMatrix CompletionsOf(Features row) const;
  void AddNovelty(InputBlock& block) const;

  Encoder encoder_;
  Landmarks landmarks_;
  OccasionReader occasions_;
  std::optional<Witnesses> witnesses_;

  FloatMatrix scaled_by_feature_;
};

// Summarises where the rows lie, in a metric that counts each feature by its share of the
// relevance.
Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context);

}  // namespace gpserve
