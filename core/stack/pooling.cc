#include "core/stack/pooling.h"

#include <algorithm>
#include <cmath>

#include "Eigen/LU"
#include "core/math/lbfgs.h"
#include "core/math/special.h"
#include "core/stack/weighing.h"

namespace gpserve {
namespace {

constexpr Index kWeighingRows = 20'000;
constexpr double kInterceptSpread = 0.2;

// A weight as a function of a standard normal, whose prior favours an even blend.
// It has a limit, or scores that some leak has flattered would be sharpened without end.
struct Weight {
  Weight(double standard, double most)
      : value(most / (1 + (((2 * most) - 1) * std::exp(-kSpread * standard)))),
        slope(kSpread * value * (1 - (value / most))) {}

  static constexpr double kSpread = 1.4;
  double value;
  double slope;
};

// The trees have been tried on all the rows, so they keep their weight as far out as those lie.
Pool ReachOf(const Approximation& gp) {
  Vector variances = gp.HeldOut().variance;
  const auto furthest = SpanOf(variances).begin() + (variances.size() * 999 / 1000);
  std::ranges::nth_element(SpanOf(variances), furthest);
  const double near = std::max(1.2 * *furthest, 1e-300);
  return {.near = near,
          .remote = std::clamp(Square(gp.process().covariance().amplitude), 1.5 * near, 10 * near)};
}

// The nats by which the GP's held-out scores are too good, because its length scales have seen
// every row. However many those are, they can claim only a part of the loss.
double OptimismOf(const TrainingSet& set, const Approximation& gp, const TreesRecipe& recipe) {
  const double loss = gp.likelihood().flattening() > 0 ? -set.Mean(gp.HeldOutScores()) : 0.5;
  const double weight = set.weights.head(gp.HeldOutScores().size()).sum();
  return recipe.nats_for_each_feature *
         std::min(static_cast<double>(set.dimensions()), 0.2 * loss * weight);
}

Marginals Joined(const Pool& pool, const Matrix& tree_scores, Marginals gp) {
  pool.Join(tree_scores, Vector::Ones(gp.variance.size()), gp.mean, gp.variance);
  return gp;
}

// The posterior mode of the weights. The GP's optimism grows with its own.
Pool WeighLatents(const TrainingSet& set, const Approximation& gp, const Matrix& tree_scores,
                  double optimism) {
  const Index n = std::min(tree_scores.rows(), kWeighingRows);
  const Marginals own{gp.HeldOut().mean.topRows(n), gp.HeldOut().variance.head(n)};
  const Matrix trees = tree_scores.topRows(n);
  Pool pool = ReachOf(gp);
  const Vector factors = set.weights.head(n).cwiseProduct(
      own.variance.unaryExpr([&](double variance) { return pool.TreeFactor(variance); }));

  const auto move_to = [&](const Matrix& at) {
    const Weight of_gp(at(0, 0), /*most=*/1.1);
    const Weight of_trees(at(1, 0), /*most=*/1.5);  // which stop short of a sharp rule
    pool.gp_weight = of_gp.value;
    pool.tree_weight = of_trees.value;
    pool.intercept = kInterceptSpread * at(2, 0);
    return std::pair(of_gp.slope, of_trees.slope);
  };
  Eigen::Matrix3d precision;  // guessed from the spread of the rows' slopes
  const auto log_likelihood = [&](const Matrix& at) {
    const auto [gp_slope, tree_slope] = move_to(at);
    const Derivatives by = gp.likelihood().Judged(Joined(pool, trees, own));
    Matrix slopes(n, 3);
    slopes << gp_slope * by.gradient.cwiseProduct(own.mean).rowwise().sum(),
        tree_slope * by.gradient.cwiseProduct(trees).rowwise().sum(),
        kInterceptSpread * by.gradient.rowwise().sum();
    const Matrix weighted = factors.asDiagonal() * slopes;
    precision = Matrix::Identity(3, 3) + Matrix(slopes.transpose() * weighted);
    precision(0, 0) += optimism * gp_slope;
    Slope slope{set.weights.head(n).dot(by.value) - (optimism * pool.gp_weight),
                weighted.colwise().sum().transpose()};
    slope.gradient(0, 0) -= optimism * gp_slope;
    return slope;
  };
  Matrix at = Matrix::Zero(3, 1);
  FindMode(
      log_likelihood, log_likelihood(at),
      [&](const Matrix& slope) -> Matrix { return precision.inverse() * slope; },
      {.most_steps = 30, .tolerance = 0.02, .longest_step = 1}, at);
  move_to(at);
  return pool;
}

}  // namespace

std::optional<FittedPool> FitPool(const TrainingSet& set, const Approximation& gp,
                                  const Matrix& tree_scores, const TreesRecipe& recipe) {
  const double optimism = OptimismOf(set, gp, recipe);
  Pool pool = WeighLatents(set, gp, tree_scores, optimism);
  const double share = pool.tree_weight / (pool.tree_weight + pool.gp_weight);
  const Marginals joined = Joined(pool, tree_scores, gp.HeldOut());
  const Gain seen(ScoredRows::Of(set), gp.likelihood().Scores(joined), gp.HeldOutScores());
  const double fair_gain = seen.mean + (optimism * (1 - pool.gp_weight) / seen.observations);
  const bool earned = fair_gain > std::max(recipe.least_gain, recipe.least_errors * seen.error) &&
                      share > recipe.least_share;
  if (!earned) return std::nullopt;
  // A link turns disagreement into a middling probability. A number needs the variance of a
  // mixture.
  if (gp.likelihood().flattening() == 0) pool.disagreement = share * (1 - share);
  pool.variance_factor =
      std::clamp(gp.likelihood().Dispersion(Joined(pool, tree_scores, gp.HeldOut())) /
                     gp.likelihood().Dispersion(gp.HeldOut()),
                 1e-6, 1.0);
  return FittedPool{pool, Joined(pool, tree_scores, gp.HeldOut()), share, seen.mean};
}

double ScoreOf(const TrainingSet& set, const Approximation& gp,
               const std::optional<FittedPool>& pooled) {
  return set.Mean(gp.HeldOutScores()) + (pooled ? pooled->gain : 0);
}

}  // namespace gpserve
