#pragma once

#include <vector>

#include "core/insight/predictive.h"

namespace gpserve {

// A Gaussian copula over all the rows that are asked about with one seed. Each factor that rows
// share is drawn from the seed and from its own hash, so batches do not matter.
class Copula {
 public:
  // Of the query it takes the seed, the first row and the number of samples. It borrows the model.
  Copula(const Predictive& model, const Table& rows, const DensityQuery& query);

  // The level of each of a row's samples, which is uniform between 0 and 1.
  std::vector<double> LevelsOf(const InputBlock& block, size_t row) const;

 private:
  const Predictive& model_;
  uint64_t seed_;
  uint64_t first_row_;
  size_t samples_;
  std::vector<double> groups_;  // of each row, or none
};

}  // namespace gpserve
