#include "core/likelihood/counts.h"

#include <algorithm>
#include <cmath>

#include "core/data/sample.h"
#include "core/math/special.h"

namespace gpserve {

constexpr double kWildSds = 20;
// A count may be a slip of any size, so that one such does not decide the spread of all.
constexpr double kWildShare = 1e-6;

CountLikelihood::CountLikelihood(const TrainingSet& set) : set_(set) {
  const Vector exposures = set.OfContexts(&RowContext::exposure);
  // It is only where the search starts, so the largest few rates may count as the next.
  const Vector rates = set.targets.cwiseQuotient(exposures);
  std::vector<WeightedValue> positive = set.Weighted(rates);
  std::erase_if(positive, [](const WeightedValue& rate) { return rate.value == 0; });
  const double most = 10 * Sample(std::move(positive)).Quantile(0.9);
  log_rate_ =
      std::log(set.Mean(rates.cwiseMin(most).cwiseProduct(exposures)) / set.Mean(exposures));
  offsets_ = exposures.array().log() + log_rate_;
}

Derivatives CountLikelihood::At(Index first, Marginals f) const {
  const Index n = f.variance.size();
  Derivatives at{Vector::Zero(n), Matrix(n, 1), Vector(n)};
  const double quadratic = (spread_.quadratic + spread_.zeros) / (1 - spread_.zeros);
  for (Index i = 0; i < n; ++i) {
    const double prior = f.variance[i] + 1e-12;
    // A wild count pulls no harder than one that is merely far out.
    const double high =
        std::exp(std::min(offsets_[first + i] + f.mean(i, 0) + (3 * std::sqrt(prior)), 40.0));
    const double count = std::min(
        set_.targets[first + i],
        high + (kWildSds * std::sqrt(1 + (high * (1 + spread_.linear + (quadratic * high))))));
    // The Gaussian nearest to the tilted distribution, by Newton's method.
    double shift = 0;
    double information = 0;
    for (int step = 0; step < 30; ++step) {
      const double variance = prior / (1 + (prior * information));
      const double mean = std::exp(
          std::clamp(offsets_[first + i] + f.mean(i, 0) + shift + (std::min(variance, 4.0) / 2),
                     -200.0, 40.0));
      const double dispersion = 1 + spread_.linear + (quadratic * mean);
      information = mean / dispersion;
      const double steepness =
          information * (1 + spread_.linear + (quadratic * count)) / dispersion;
      const double move =
          ((prior * (count - mean) / dispersion) - shift) / (1 + (prior * steepness));
      shift += std::clamp(move, -1.5, 1.5);
      if (step > 0 && Square(move) < 1e-6 * variance) break;
    }
    at.gradient(i, 0) = shift / prior;
    at.curvature[i] = information / (1 + (prior * information));
  }
  return at;
}

Vector CountLikelihood::ScoresUnder(const CountSpread& spread, const Marginals& held_out,
                                    Index rows) const {
  return Vector::NullaryExpr(rows, [&](Index i) {
    const double count = set_.targets[i];
    return LogAdd(
        spread.LogProbability(count, {offsets_[i] + held_out.mean(i, 0), held_out.variance[i]}),
        std::log(kWildShare / (count + 1) / (count + 2)));
  });
}

Vector CountLikelihood::Scores(const Marginals& held_out) const {
  return ScoresUnder(spread_, held_out, held_out.variance.size());
}

void CountLikelihood::Adapt(const Marginals& held_out) {
  // Rare counts say little each, so they need more rows.
  const auto rows = std::min<Index>(
      held_out.variance.size(), std::lround(3000 / std::clamp(set_.Mean(set_.targets), 0.15, 1.0)));
  const double weight = set_.weights.head(rows).sum();
  // The prior is flat in the root of each part, so a few rows do not take it to 0.
  const auto height_of = [&](const CountSpread& spread) {
    return (weight * set_.Mean(ScoresUnder(spread, held_out, rows))) +
           (0.2 * (std::log(spread.linear / (1 + spread.linear)) +
                   std::log(spread.quadratic / (1 + spread.quadratic))));
  };
  double height = height_of(spread_);
  for (const auto part : {&CountSpread::quadratic, &CountSpread::linear, &CountSpread::zeros}) {
    for (const double direction : {-1, 1}) {
      CountSpread next = spread_;
      const double odds = part == &CountSpread::zeros ? next.zeros / (1 - next.zeros) : next.*part;
      const double moved = std::clamp(odds * std::exp(direction * stride_), 1e-7, 1e6);
      next.*part = part == &CountSpread::zeros ? moved / (1 + moved) : moved;
      if (const double there = height_of(next); there > height) {
        spread_ = next;
        height = there;
        break;
      }
    }
  }
  stride_ *= 0.85;
}

}  // namespace gpserve
