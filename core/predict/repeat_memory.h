#pragma once

#include <array>
#include <vector>

#include "core/data/record_reader.h"
#include "core/data/sample.h"
#include "core/math/matrix.h"

namespace gpserve {

// The targets of the training rows, by a hash of their predictors. A row that is asked about again
// gets those targets as a Polya urn would give them, with the model's answer as the prior.
class RepeatMemory {
 public:
  // It is for one asked row. The shares and those of the targets sum to 1.
  struct Recall {
    double share_of_model = 1;
    std::vector<WeightedValue> targets = {};
  };

  // Each has a value for each training row.
  struct Rows {
    Vector keys;
    Vector targets;
    Vector observations;
  };

  RepeatMemory() = default;
  explicit RepeatMemory(RecordReader saved);
  Record Save() const;

  // Learns the weights of the prior from the held-out probabilities of the first rows' targets. It
  // is empty unless it gains so many nats on them in all. Otherwise `gains` gets each row's.
  static RepeatMemory Fit(const Rows& rows, const Vector& probabilities, double least_nats,
                          Vector& gains);

  bool empty() const { return keys_.empty(); }
  Recall Of(double key) const;

 private:
  static constexpr double kIgnored = 1e12;  // a prior weight
  std::vector<double> keys_;                // in order
  std::vector<double> targets_;
  std::vector<double> counts_;
  // For a row whose targets all agree, as copies do, and for any other.
  std::array<double, 2> prior_weights_ = {kIgnored, kIgnored};
};

}  // namespace gpserve
