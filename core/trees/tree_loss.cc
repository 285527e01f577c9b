#include "core/trees/tree_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/math/special.h"

namespace gpserve {

Eigen::RowVectorXf TreeLoss::Start() const {
  if (classes_ == 0)
    return Eigen::RowVectorXf::Constant(1, (weights_ * targets_).sum() / weights_.sum());
  Eigen::Array<double, 1, Eigen::Dynamic> counts =
      Eigen::RowVectorXd::Constant(classes_, weights_.minCoeff() / 2);
  for (Index i = 0; i < targets_.size(); ++i)
    counts[static_cast<Index>(targets_[i])] += weights_[i];
  const Eigen::RowVectorXf logs = (counts / counts.sum()).log().cast<float>();
  return classes_ == 2 ? Eigen::RowVectorXf::Constant(1, logs[1] - logs[0]) : logs;
}

void TreeLoss::Differentiate(Index first, ConstView<float> scores, View<float> derivatives) const {
  const Index k = outputs();
  const float* targets = &targets_[first];
  const float* weights = &weights_[first];
  if (classes_ == 0) {
    for (Index i = 0; i < scores.rows(); ++i) {
      const float error = targets[i] - scores.data()[i];
      const float trust = weights[i] * reach_ / std::max(std::abs(error), reach_);
      derivatives.data()[2 * i] = trust * error;
      derivatives.data()[(2 * i) + 1] = trust;
    }
    return;
  }
  FloatMatrix odds = scores;
  Simd<float>().Exp(SpanOf(odds));
  if (classes_ == 2) {
    for (Index i = 0; i < scores.rows(); ++i) {
      const float miss = 1 / (1 + odds.data()[i]);
      derivatives.data()[2 * i] = weights[i] * (targets[i] - 1 + miss);
      derivatives.data()[(2 * i) + 1] = weights[i] * miss * (1 - miss);
    }
    return;
  }
  for (Index i = 0; i < scores.rows(); ++i) {
    const float* own = &odds(i, 0);
    float* row = &derivatives(i, 0);
    const float share = 1 / std::reduce(own, own + k);
    for (Index c = 0; c < k; ++c) {
      const float p = share * own[c];
      row[c] = -weights[i] * p;
      row[k + c] = weights[i] * p * (1 - p);
    }
    row[static_cast<Index>(targets[i])] += weights[i];
  }
}

double TreeLoss::Total(Index first, ConstView<float> scores) const {
  double total = 0;
  Eigen::RowVectorXf logits;
  for (Index i = 0; i < scores.rows(); ++i) {
    const float y = targets_[first + i];
    double loss = 0;
    if (classes_ == 0) {
      loss = std::abs(y - scores(i, 0));
    } else if (classes_ == 2) {
      loss = LogAdd(0, (1 - (2 * y)) * scores(i, 0));
    } else {
      logits = scores.row(i);
      loss = Simd<float>().Softmax(SpanOf(logits)) - scores(i, static_cast<Index>(y));
    }
    total += weights_[first + i] * loss;
  }
  return total;
}

double TreeLoss::Conclude(double total) {
  const double mean = total / weight();
  if (classes_ > 0) return mean;
  reach_ = static_cast<float>(mean + 1e-9);
  return std::log(mean + 1e-9);  // that of a Laplace distribution
}

}  // namespace gpserve
