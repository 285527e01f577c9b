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
class Experience {
 public:
  // That of one GP.
  struct Lesson {
    static Lesson Load(RecordReader saved);
    Record Save() const;

    std::string part;                   // that the GP has in its model
    std::vector<std::string> features;  // each as its column, and its place there
    double share = 0;                   // of the table's rows
    Index rows = 0;
    Vector hyperparameters = {};  // they end with one for each feature
  };

  // While one lives, nothing is recalled or noted: what was learned from a row must not help to
  // score it.
  class Amnesia {
   public:
    explicit Amnesia(Experience* experience)
        : experience_(experience),
          outer_(experience != nullptr && std::exchange(experience->suspended_, true)) {}
    Amnesia(const Amnesia&) = delete;
    Amnesia& operator=(const Amnesia&) = delete;
    ~Amnesia() {
      if (experience_ != nullptr) experience_->suspended_ = outer_;
    }

   private:
    Experience* experience_;
    bool outer_;
  };

  // The encoder must outlive it. `rows` are those of the whole training set.
  Experience(std::vector<Lesson> earlier, const Encoder& encoder, Index rows)
      : earlier_(std::move(earlier)), encoder_(encoder), rows_(rows) {}

  // Whether the table is much like the last.
  bool is_fresh() const;
  // What the like GP of the last fit learned, as far as it bears on this one, which starts at
  // `prior`.
  std::optional<Lesson> Recall(std::string_view part, const TrainingSet& set,
                               const Vector& prior) const;
  void Note(std::string_view part, const TrainingSet& set, const Vector& hyperparameters);

  const std::vector<Lesson>& noted() const { return noted_; }

 private:
  Lesson Blank(std::string_view part, const TrainingSet& set) const;

  std::vector<Lesson> earlier_;
  std::vector<Lesson> noted_;
  const Encoder& encoder_;
  Index rows_;
  bool suspended_ = false;
};

}  // namespace gpserve
