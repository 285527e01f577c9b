#include "core/stack/weighing.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kLeastOdds = 30;  // in nats, of one member against the best at a row

// The best mixture of the members that have weight at the start, by expectation-maximisation.
Weighing Mix(const ScoredRows& rows, const Matrix& scores, Vector weights, double prior_share) {
  constexpr int kRounds = 60;
  constexpr Index kMostRows = 10'000;
  const Vector absent = (weights.array() > 0).select(Vector::Zero(weights.size()), -INFINITY);
  const Matrix present = scores.rowwise() + absent.transpose();
  const Vector best = present.rowwise().maxCoeff();
  const Eigen::MatrixXd odds = (present.colwise() - best).array().max(-kLeastOdds).exp();
  const Index n = std::min(scores.rows(), kMostRows);
  const int rounds = (weights.array() > 0).count() > 1 ? kRounds : 0;
  weights /= weights.sum();
  const Vector even = weights;
  for (int round = 0; round < rounds; ++round) {
    const Vector shares = rows.weights.head(n).cwiseQuotient(odds.topRows(n).lazyProduct(weights));
    weights.array() *= odds.topRows(n).transpose().lazyProduct(shares).array();
    weights /= weights.sum();
  }
  weights += prior_share * (even - weights);
  Vector mixed = best.array() + odds.lazyProduct(weights).array().log();
  return {std::move(weights), std::move(mixed)};
}

// Drops one member after another, until each that is left has earned its place.
Weighing MixAndPrune(const ScoredRows& rows, const Matrix& scores, const WeighingRecipe& recipe) {
  const double measurable = recipe.nats_to_keep / rows.Observations(scores.rows());
  Weighing all = Mix(rows, scores, Vector::Ones(scores.cols()), recipe.prior_share);
  while ((all.weights.array() > 0).count() > 1) {
    std::optional<Weighing> pruned;
    double least_surplus = 0;
    for (Index k = 0; k < scores.cols(); ++k) {
      if (all.weights[k] == 0) continue;
      Vector others = (all.weights.array() > 0).cast<double>();
      others[k] = 0;
      Weighing without = Mix(rows, scores, others, recipe.prior_share);
      // No one row, such as a gross outlier, can make the case for a member.
      const double gain = rows.Mean((all.scores - without.scores).cwiseMin(recipe.nats_to_keep));
      // Where the rows are too few to choose between even members, it is safer to average.
      const double bar = recipe.prior_share > 0 ? -Gain(rows, all.scores, without.scores).error
                         : all.weights[k] > recipe.even_share
                             ? (recipe.gain_to_keep / 4) - measurable
                             : std::max(recipe.gain_to_keep, measurable);
      if (gain - bar > least_surplus) continue;
      least_surplus = gain - bar;
      pruned = std::move(without);
    }
    if (!pruned) break;
    all = *std::move(pruned);
  }
  // Each free weight gains half a nat on the rows that it was fitted to.
  all.scores.array() -= static_cast<double>((all.weights.array() > 0).count() - 1) / 2 /
                        rows.Observations(scores.rows());
  return all;
}

}  // namespace

double ScoredRows::Observations(Index rows) const {
  return Square(weights.head(rows).sum()) /
         (weights.head(rows).array().square() / counts.head(rows).array()).sum();
}

Gain::Gain(const ScoredRows& rows, const Vector& scores, const Vector& rival) {
  const Index n = std::min(scores.size(), rival.size());
  const Vector gains = scores.head(n) - rival.head(n);
  mean = rows.Mean(gains);
  observations = rows.Observations(n);
  // Each row's weighted deviation and its weight, and their sums over its cluster.
  Matrix own(n, 2);
  own << rows.weights.head(n).array() * (gains.array() - mean), rows.weights.head(n);
  Matrix products = own.cwiseProduct(SumOverClusters(rows.clusters, own));
  for (Index i = 0; i < n; ++i) {
    if (rows.clusters.empty() || rows.clusters[static_cast<size_t>(i)] == kAlone)
      products.row(i) /= rows.counts[i];
  }
  // The deviations are from their own mean, which takes one cluster's worth of the variance.
  const double spare = Square(own.col(1).sum()) - products.col(1).sum();
  error = std::sqrt(std::max(products.col(0).sum(), 0.0) / std::max(spare, 1e-9));
}

Weighing Weigh(const ScoredRows& rows, std::span<const Vector> scores,
               const WeighingRecipe& recipe) {
  Matrix all(std::ranges::min_element(scores, {}, &Vector::size)->size(), scores.size());
  for (Index k = 0; const Vector& own : scores) all.col(k++) = own.head(all.rows()).cwiseMax(-1e6);
  const auto alone = [&](Index k) { return Weighing{Vector::Unit(all.cols(), k), all.col(k)}; };
  const auto better = [&](Weighing holder, Weighing challenger) {
    const bool wins = std::isinf(recipe.least_errors) ||
                      Gain(rows, challenger.scores, holder.scores).Exceeds(recipe.least_errors);
    return wins ? std::move(challenger) : std::move(holder);
  };
  if (recipe.mixes) return better(alone(0), MixAndPrune(rows, all, recipe));
  Weighing best = alone(0);
  for (Index k = 1; k < all.cols(); ++k) best = better(std::move(best), alone(k));
  return best;
}

}  // namespace gpserve
