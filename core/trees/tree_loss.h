#pragma once

#include "core/math/matrix.h"

namespace gpserve {

// What boosting makes small, over some rows.
class TreeLoss {
 public:
  // `classes` is 0 for a number.
  TreeLoss(const Vector& targets, const Vector& weights, Index classes)
      : targets_(targets.cast<float>()), weights_(weights.cast<float>()), classes_(classes) {}

  Index outputs() const { return classes_ > 2 ? classes_ : 1; }
  double weight() const { return weights_.cast<double>().sum(); }
  // The best constant.
  Eigen::RowVectorXf Start() const;
  // For each row from `first` on, the weighted gradient of its log likelihood in each output, and
  // then each curvature. Neither matrix may have gaps between its rows.
  void Differentiate(Index first, ConstView<float> scores, View<float> derivatives) const;
  // The weighted sum over the rows from `first` on.
  double Total(Index first, ConstView<float> scores) const;
  // Turns the total of all the rows into nats for each, up to a constant. A number's errors are
  // from then on judged by this total's.
  double Conclude(double total);
  // What a change in such a loss is to be measured against: a classifier's is best judged in
  // proportion.
  double Unit(double nats) const { return classes_ > 0 ? nats : 5; }

 private:
  Eigen::ArrayXf targets_;
  Eigen::ArrayXf weights_;
  Index classes_;
  float reach_ = 1;  // the error beyond which a number pulls no harder
};

}  // namespace gpserve
