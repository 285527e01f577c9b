#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/encoder.h"
#include "core/data/record_reader.h"
#include "core/data/training_set.h"

namespace gpserve {

// What the GPs of a fit were slow to learn, so that a fit to the same table with some more rows can
// start from there.
class WarmStart {
 public:
  // That of one GP.
  struct LearnedKernel {
    static LearnedKernel Load(RecordReader saved);
    Record Save() const;

    std::string part;                   // that the GP has in its model
    std::vector<std::string> features;  // each as its column, and its place there
    double share = 0;                   // of the table's rows
    Index rows = 0;
    Vector hyperparameters = {};  // they end with one for each feature
  };

  // While one lives, nothing is recalled or noted: what was learned from a row must not help to
  // score it.
  class Suspension {
   public:
    explicit Suspension(WarmStart* warm_start)
        : warm_start_(warm_start),
          outer_(warm_start != nullptr && std::exchange(warm_start->suspended_, true)) {}
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;
    ~Suspension() {
      if (warm_start_ != nullptr) warm_start_->suspended_ = outer_;
    }

   private:
    WarmStart* warm_start_;
    bool outer_;
  };

  // The encoder must outlive it. `rows` are those of the whole training set.
  WarmStart(std::vector<LearnedKernel> earlier, const Encoder& encoder, Index rows)
      : earlier_(std::move(earlier)), encoder_(encoder), rows_(rows) {}

  // Whether the table is much like the last.
  bool is_fresh() const;
  // What the like GP of the last fit learned, as far as it bears on this one, which starts at
  // `prior`.
  std::optional<LearnedKernel> Recall(std::string_view part, const TrainingSet& set,
                                      const Vector& prior) const;
  void Note(std::string_view part, const TrainingSet& set, const Vector& hyperparameters);

  const std::vector<LearnedKernel>& noted() const { return noted_; }

 private:
  LearnedKernel Blank(std::string_view part, const TrainingSet& set) const;

  std::vector<LearnedKernel> earlier_;
  std::vector<LearnedKernel> noted_;
  const Encoder& encoder_;
  Index rows_;
  bool suspended_ = false;
};

}  // namespace gpserve
