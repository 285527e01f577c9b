#pragma once

#include "core/data/training_set.h"
#include "core/distribution/curve.h"
#include "core/distribution/target_shape.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// The successes among some trials whose chance is itself in doubt.
class BetaBinomial {
 public:
  // The log odds of a success are normal, and `correlation` is that between two trials of a row
  // beyond what those give.
  BetaBinomial(double trials, MeanAndVariance log_odds, double correlation);

  double LogProbability(double successes) const;
  // On the standardised target. Each count's probability lies within half a step of it.
  Curve CurveOf(const TargetShape& shape) const;

 private:
  double trials_;
  double alpha_;
  double beta_;
};

// A row's exposure is its number of trials, and f is their log odds.
class BinomialLikelihood final : public Likelihood {
 public:
  // The set must outlive it.
  explicit BinomialLikelihood(const TrainingSet& set);

  const Vector& weights() const override { return set_.weights; }
  // Those of a quasi-likelihood, as for counts. It gives no values.
  Derivatives At(Index first, Marginals f) const override;
  Vector Scores(const Marginals& held_out) const override {
    return ScoresUnder(correlation_, held_out, held_out.variance.size());
  }

  Outputs OutputsAt(const Hyperparameters& hyper) const override;

  // Finds the correlation that best explains the first rows.
  void Adapt(const Marginals& held_out);
  double correlation() const { return correlation_; }
  // Of all the trials together.
  double log_odds() const { return log_odds_; }

 private:
  Vector ScoresUnder(double correlation, const Marginals& held_out, Index rows) const;

  const TrainingSet& set_;
  double log_odds_;
  double correlation_ = 0.01;
};

}  // namespace gpserve
