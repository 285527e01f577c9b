#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/data/encoder.h"
#include "core/predict/input_block.h"
#include "core/predict/landmarks.h"
#include "core/predict/training_sample.h"

namespace gpserve {

// How much a training table told its model.
struct Information {
  double observations = 1;
  double signal_to_noise = 0;  // a ratio of variances

  Record Save() const {
    return RecordOf("observations", observations, "signal_to_noise", signal_to_noise);
  }
};

// How a model sees the rows that it is asked about.
class InputSpace {
 public:
  InputSpace(Encoder encoder, Landmarks landmarks, RowContextReader row_contexts,
             std::optional<TrainingSample> training_sample, RepeatMemory memory,
             std::optional<Information> information);
  explicit InputSpace(RecordReader saved);
  Record Save() const;

  Index dimensions() const { return static_cast<Index>(encoder_.width()); }

  const RowContextReader& row_contexts() const { return row_contexts_; }
  const Encoder& encoder() const { return encoder_; }
  const Eigen::RowVectorXf& scale() const { return landmarks_.scale; }
  const std::optional<TrainingSample>& training_sample() const { return training_sample_; }
  bool remembers_rows() const { return !memory_.empty(); }
  // A model from before samples were joint has none.
  const std::optional<Information>& information() const { return information_; }
  // Random training rows, to which the sample belong.
  Features sample() const {
    return landmarks_.sample.rows() > 0 ? Features(landmarks_.sample)
                                        : Features(landmarks_.points.topRows(landmarks_.donors));
  }

  // The features of the monotone columns. They have no say in how a row is completed, or else the
  // answer could turn as they change.
  const std::vector<Index>& monotone() const { return monotone_; }
  void KeepMonotone(std::vector<Index> features) { monotone_ = std::move(features); }

  // Checks the whole table first. Errors count rows from `first_row`.
  absl::StatusOr<UnseenCategories> ForEachBlock(
      const Table& table, size_t rows, uint64_t first_row,
      absl::FunctionRef<void(const InputBlock&)> visit) const;

  // One row of features for each row of the table: the mean of its completions.
  absl::StatusOr<FloatMatrix> Encode(const Table& table, uint64_t first_row) const;

 private:
  void Complete(const Encoder::Cells& cells, InputBlock& block) const;
  FloatMatrix CompletionsOf(Features row) const;
  Index CompletionsNeeded(double share) const;
  void AddNovelty(InputBlock& block) const;

  Encoder encoder_;
  Landmarks landmarks_;
  RowContextReader row_contexts_;
  std::optional<TrainingSample> training_sample_;

  RepeatMemory memory_;
  std::optional<Information> information_;
  FloatMatrix scaled_by_feature_;
  std::vector<Index> monotone_;
};

}  // namespace gpserve
