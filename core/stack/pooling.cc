#include "core/stack/pooling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"
#include "core/stack/weighing.h"
#include "core/train/projection_training.h"

namespace gpserve {
namespace {

constexpr Index kWeighingRows = 20'000;
constexpr double kInterceptSpread = 0.2;

// The prior of a weight is normal in its logit, and favours an even blend. The weight has a limit,
// or scores that some leak has flattered would be sharpened without end. Returns the standard
// normal value and its derivative.
std::pair<double, double> Standardised(double weight, double most) {
  constexpr double kSpread = 1.4;
  return {std::log(((2 * most) - 1) * weight / (most - weight)) / kSpread,
          most / (kSpread * weight * (most - weight))};
}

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

struct Weights {
  Vector values;         // of the GP, of each other model and last of a constant
  double log_score = 0;  // in all
  double log_posterior = 0;
  Vector step = {};  // towards the mode
  double promise = 0;
};

// Their posterior mode. The GP's optimism grows with its own weight. Where the noise is low, the
// sum of the weights is known far better than any of them, so the steps are in the weights
// themselves.
Weights WeighLatents(const TrainingSet& set, const Approximation& gp,
                     std::span<const Matrix> others, double optimism) {
  constexpr int kMostSteps = 40;
  constexpr double kTolerance = 0.02;
  const Index n = std::min(gp.HeldOut().variance.size(), kWeighingRows);
  const Index last = std::ssize(others) + 1;
  const Marginals own{gp.HeldOut().mean.topRows(n), gp.HeldOut().variance.head(n)};
  const Pool reach = ReachOf(gp);
  const Vector factors =
      own.variance.unaryExpr([&](double variance) { return reach.TreeFactor(variance); });
  std::vector<Matrix> terms = {own.mean};
  for (const Matrix& scores : others) terms.emplace_back(scores.topRows(n));
  terms.emplace_back(Matrix::Ones(n, own.mean.cols()));
  const auto most = [](Index k) {
    return k == 0 ? 1.1 : 1.5;
  };  // the others stop short of a sharp rule

  // The curvature is guessed from the spread of the rows' slopes.
  const auto evaluate = [&](Vector values) {
    Matrix change = -own.mean;
    for (Index k = 0; const Matrix& term : terms) change += values[k++] * term;
    const Derivatives by =
        gp.likelihood().Judged({own.mean + (factors.asDiagonal() * change), own.variance});
    Matrix slopes(n, last + 1);
    for (Index k = 0; const Matrix& term : terms)
      slopes.col(k++) = by.gradient.cwiseProduct(term).rowwise().sum();
    const Matrix weighted = set.weights.head(n).cwiseProduct(factors).asDiagonal() * slopes;
    Matrix precision = slopes.transpose() * weighted;
    Matrix gradient = weighted.colwise().sum().transpose();
    gradient(0, 0) -= optimism;
    const double log_score = set.weights.head(n).dot(by.value) - (optimism * values[0]);
    Weights at{std::move(values), log_score, log_score};
    for (Index k = 0; k <= last; ++k) {
      const auto [z, slope] =
          k < last ? Standardised(at.values[k], most(k))
                   : std::pair(at.values[k] / kInterceptSpread, 1 / kInterceptSpread);
      at.log_posterior -= z * z / 2;
      gradient(k, 0) -= z * slope;
      precision(k, k) += (1 + std::abs(z)) * slope * slope;
    }
    const Matrix root = InverseCholesky(precision);
    at.step = LowerTransposeTimes(root, LowerTimes(root, gradient));
    at.promise = at.step.dot(gradient.col(0)) / 2;
    return at;
  };

  Vector even = Vector::Constant(last + 1, 1 / static_cast<double>(last));
  even[last] = 0;
  Weights best = evaluate(std::move(even));
  double stride = 1;
  for (int step = 0; step < kMostSteps && best.promise * stride > kTolerance; ++step) {
    for (Index k = 0; k < last; ++k) {
      const double room = best.step[k] < 0 ? best.values[k] : most(k) - best.values[k];
      stride = std::min(stride, 0.8 * room / std::abs(best.step[k]));
    }
    Weights next = evaluate(best.values + (stride * best.step));
    const bool better = next.log_posterior > best.log_posterior;
    if (better) best = std::move(next);
    stride *= better ? 2 : 0.3;
  }
  return best;
}

}  // namespace

std::optional<FittedPool> FitPool(const TrainingSet& set, const Approximation& gp,
                                  const Matrix& tree_scores, const TreesRecipe& recipe) {
  const double optimism = OptimismOf(set, gp, recipe);
  const Vector weights = WeighLatents(set, gp, {&tree_scores, 1}, optimism).values;
  Pool pool = ReachOf(gp);
  pool.gp_weight = weights[0];
  pool.tree_weight = weights[1];
  pool.intercept = weights[2];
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

void TryProjection(const TrainingSet& set, const Approximation& gp, ToLatents to_latents,
                   FitContext context, FittedBlend& blend) {
  const ProjectionRecipe& recipe = context.recipe.projection;
  if (blend.served.empty() || recipe.folds == 0 ||
      blend.Unexplained(set) > recipe.most_unexplained ||
      !context.job.CanAfford(context.job.Seconds() / 2))
    return;
  const Job::Stage stage(context.job, "learning a projection", 0.5);
  const double optimism = OptimismOf(set, gp, context.recipe.trees);
  std::array latents = {to_latents(blend.held_out), Matrix()};
  const Weights without = WeighLatents(set, gp, std::span(latents).first(1), optimism);
  const double rows = set.weights.head(std::min(latents[0].rows(), recipe.rows)).sum();
  const double bar = std::max(recipe.least_gain * rows, recipe.least_nats);
  if (blend.classes > 0 && -without.log_score < 2 * bar) return;  // too little is left to gain
  double share = 0;
  const auto gains_enough = [&](const Matrix& held_out, double progress) {
    latents[1] = to_latents(held_out);
    const Weights with = WeighLatents(set, gp, latents, optimism);
    share = with.values[2] / (with.values[1] + with.values[2]);
    // The first folds are given the benefit of the doubt.
    return with.log_score - without.log_score >= Square(progress) * bar;
  };
  FittedProjection fitted = FitProjectedGp(set, blend, gains_enough, context);
  if (!fitted.gp || !fitted.held_out.allFinite()) return;
  blend.served.projected = std::move(fitted.gp);
  blend.served.projected_share = share;
  blend.held_out += share * (fitted.held_out - blend.held_out);
}

Trainer::Standing StandingOf(const TrainingSet& set, const Approximation& gp,
                             const std::optional<FittedPool>& pooled, const TreesRecipe& recipe) {
  const double own = set.Mean(gp.HeldOutScores());
  if (!pooled) return {own};
  return {own + pooled->gain, std::max(1 - pooled->tree_share, recipe.least_share_of_gp)};
}

}  // namespace gpserve
