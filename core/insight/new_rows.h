#pragma once

#include <span>
#include <vector>

#include "core/data/reservoir.h"
#include "core/insight/two_samples.h"
#include "core/predict/input_space.h"

namespace gpserve {

// What a drift monitor keeps of any number of rows: a histogram of each column, and a sample.
class NewRows {
 public:
  NewRows(const InputSpace& inputs, std::vector<const ColumnProfile*> profiles);

  // `counts` has the observations in each row. Errors count rows from `first_row`.
  absl::Status Add(const Table& rows, std::span<const double> counts, uint64_t first_row);

  const std::vector<const ColumnProfile*>& profiles() const { return profiles_; }
  const Vector& histogram(size_t column) const { return histograms_[column]; }
  const std::vector<float>& sample(size_t column) const { return samples_[column]; }

  // The training rows count with all their copies, or else with those discounted.
  TwoSamples BesideTraining(bool with_copies) const;

 private:
  const Encoder& encoder_;
  const RowContextReader& contexts_;
  const TrainingSample& training_;
  std::vector<const ColumnProfile*> profiles_;
  std::vector<Vector> histograms_;
  Reservoir reservoir_;
  std::vector<std::vector<float>> samples_;
  std::vector<double> times_;
  std::vector<double> groups_;
};

}  // namespace gpserve
