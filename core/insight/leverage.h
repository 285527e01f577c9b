#pragma once

#include <vector>

#include "core/predict/input_space.h"
#include "core/time/series.h"

namespace gpserve {

// How the errors of any fitted function go together from row to row. A Bayesian linear model stands
// in for it, on the features and on random Fourier features. So m rows that are like n training
// rows have a total whose variance is about 1 + m / n times that of independent ones.
class Leverage {
 public:
  // The inputs must have their information.
  explicit Leverage(const InputSpace& inputs);

  // In units of the row's whole standard deviation, with the noise.
  std::vector<Loading> LoadingsAt(const Eigen::RowVectorXf& row) const;

 private:
  Vector BasisAt(const Eigen::RowVectorXf& row) const;

  double amplitude_;
  Eigen::RowVectorXd centre_;
  Eigen::RowVectorXd scale_;
  std::vector<Index> lines_;  // the features that matter most
  Matrix frequencies_;        // in those
  Matrix whitening_;          // the inverse of the Cholesky factor of the weights' precision
};

}  // namespace gpserve
