#pragma once

#include "core/data/training_set.h"
#include "core/distribution/count_spread.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// The mean of a count is its exposure times exp(log_rate + f).
class CountLikelihood final : public Likelihood {
 public:
  // The set must outlive it.
  explicit CountLikelihood(const TrainingSet& set);

  const Vector& weights() const override { return set_.weights; }
  // The derivatives are those of a quasi-likelihood, which needs only the mean and the variance.
  // They keep the mean unbiased, whatever the counts' true distribution. It gives no values.
  Derivatives At(Index first, Marginals f) const override;
  Vector Scores(const Marginals& held_out) const override;

  // Moves the spread towards that which best explains the first rows.
  void Adapt(const Marginals& held_out);

  double log_rate() const { return log_rate_; }
  const CountSpread& spread() const { return spread_; }

 private:
  Vector ScoresUnder(const CountSpread& spread, const Marginals& held_out, Index rows) const;

  const TrainingSet& set_;
  double log_rate_;
  Vector offsets_;  // of the log mean
  CountSpread spread_ = {.linear = 0.1, .quadratic = 0.1, .zeros = 0.01};
  double stride_ = 1.5;  // of the search for it, on a log scale
};

}  // namespace gpserve
