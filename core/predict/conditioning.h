#pragma once

#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/predict/objective.h"

namespace gpserve {

// Conditions a function on some runs in turn, one row of a Cholesky factor at a time.
class Conditioning {
 public:
  // A classifier's correlations are in single precision, and say nothing below this.
  static constexpr double kResolution = 1e-4;

  Conditioning(Correlation correlation, Index steps)
      : correlation_(std::move(correlation)),
        loan_(Supervisor::Borrow(8.0 * static_cast<double>(steps * correlation_.size()))),
        factor_(steps, correlation_.size()),
        left_(Eigen::RowVectorXd::Ones(correlation_.size())) {}

  // `noise` is a share of the run's variance.
  void Observe(Index run, double noise) {
    const Eigen::RowVectorXd of_run = factor_.col(run).head(steps_);
    const Eigen::RowVectorXd shared =
        correlation_.Block(run, 1) - (of_run * factor_.topRows(steps_));
    // Rounding must not explain more variance than there is.
    const Eigen::RowVectorXd most = left_.cwiseSqrt();
    factor_.row(steps_) = (shared / std::sqrt(left_[run] + noise)).cwiseMin(most).cwiseMax(-most);
    left_ = (left_ - factor_.row(steps_++).cwiseAbs2()).cwiseMax(Square(kResolution));
  }

  void Narrow(Index run, Prospect& prospect) const {
    prospect.sd *= std::sqrt(left_[run]);
    prospect.signal *= left_[run];
  }

 private:
  Correlation correlation_;
  Supervisor::Loan loan_;
  Matrix factor_;
  Index steps_ = 0;
  Eigen::RowVectorXd left_;  // the share of each run's variance
};

}  // namespace gpserve
