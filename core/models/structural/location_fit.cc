#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "core/likelihood/censored_gaussian.h"
#include "core/math/special.h"
#include "core/models/experts/experts.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/models/structural/location_model.h"
#include "core/models/structural/mean_function_fit.h"
#include "core/prepare/screening.h"
#include "core/stack/weighing.h"
#include "core/train/tree_training.h"

namespace gpserve {
namespace {

// The target as it might be if each censored row went on at the hazard seen so far. With few
// events, the recorded values have the centre and the spread of the watching, and not of the
// durations.
Sample Uncensored(const TrainingSet& set, const NumericTarget& target) {
  if (!set.structure.censored) return target.sample;
  const Vector censored = set.OfContexts(&RowContext::censored);
  const double events = std::max(1 - set.Mean(censored), 0.5 / set.weights.sum());
  const double life = (set.Mean(target.y) - target.sample.minimum()) / events;
  Vector y = target.y;
  for (Index i = 0; i < y.size(); ++i)
    y[i] -= censored[i] * life *
            std::log(std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0));
  return Sample(set.Weighted(y));
}

// The scales on which a target's parts may add up: its own and, for an amount, its logarithm and
// one in between.
std::vector<OutputWarp> WarpsFor(const TrainingSet& set, const NumericTarget& target) {
  const double zero = target.shape.Standardise(0);
  const Sample sample = Uncensored(set, target);
  std::vector<OutputWarp> warps = {{}};
  // Over a narrow range, a logarithm is all but straight.
  if (sample.minimum() < zero || sample.maximum() - zero < 1.1 * (sample.minimum() - zero))
    return warps;
  const double median = std::max(sample.Quantile(0.5) - zero, target.width);
  const double least = std::max({sample.Quantile(0.005) - zero, target.width, 1e-6 * median});
  // A trend may go on far beyond what was seen.
  const double reach = (set.structure.timed ? 1e4 : 2) * (target.sample.maximum() - zero);
  std::vector shifts = {0.0, median};
  // The target's own scale has the recorded values' spread, so an all but straight warp stands in.
  if (set.structure.censored) shifts.push_back(100 * median);
  for (const double shift : shifts) {
    if (median <= 0) break;
    OutputWarp warp{.pivot = zero - shift, .knee = (least + shift) / 10};
    const double centre = sample.Mean(warp);
    warp.scale = std::sqrt(sample.Mean([&](double y) { return Square(warp(y) - centre); }));
    warp.centre = centre;
    if (!(warp.scale > 0)) continue;
    warp.range = {warp(zero + (least / 10)), warp(std::max(zero + reach, sample.Quantile(0.9)))};
    warps.push_back(warp);
  }
  if (set.structure.censored && warps.size() > 1) warps.erase(warps.begin());
  return warps;
}

// A mean function of the target on one scale.
struct Attempt {
  OutputWarp warp;
  FittedMeanFunction fitted;
  CensoredGaussianLikelihood likelihood;
};

Attempt Try(const TrainingSet& set, const Vector& y, const NumericTarget& target,
            const OutputWarp& warp, bool sketch, Engine engine, FitContext context) {
  // In a series, a few far values may be its new level.
  const double slack = target.width + (set.structure.timed ? 100 * target.tame.width() : 0);
  const Vector tame = y.cwiseMax(target.tame.low - slack).cwiseMin(target.tame.high + slack);
  CensoredGaussianLikelihood likelihood(set, tame.unaryExpr(warp));
  FittedMeanFunction fitted = FitMeanFunction(
      {set, likelihood, 0, [&](const Marginals& held_out) { likelihood.Adapt(held_out); },
       Vector::Zero(1), sketch, engine},
      context);
  for (Index i = 0; i < fitted.held_out.variance.size(); ++i)
    fitted.report.log_evidence +=
        set.structure.OfRow(i).censored ? 0 : set.weights[i] * warp.LogSlope(tame[i]);
  return {warp, std::move(fitted), likelihood};
}

Attempt TryEachWarp(const TrainingSet& set, const Vector& y, const NumericTarget& target,
                    Engine engine, FitContext context) {
  // A few events cannot tell the scales apart, and the logarithm leaves most room for long lives.
  constexpr double kLeadOfLogDurations = 3;  // in nats
  const std::vector<OutputWarp> warps = WarpsFor(set, target);
  // A GP, trees, and averaging over a series' variances are worth their cost only on the scale that
  // is chosen.
  const bool sketch =
      (set.structure.timed || (engine == Engine::kGp && set.dimensions() > 0)) && warps.size() > 1;
  const Index sketched_rows = std::max<Index>(1200, 8 * set.structure.groups);
  const TrainingSet rows = set.FirstRows(sketch ? sketched_rows : set.rows());
  std::optional<Attempt> best;
  for (const OutputWarp& warp : warps) {
    const Job::Stage stage(context.job, "fitting the structure", 0.15);
    Attempt attempt = Try(rows, y.head(rows.rows()), target, warp, sketch,
                          sketch ? Engine::kStructural : engine, context);
    if (set.structure.censored && warp.knee > 0 && warp.pivot == target.shape.Standardise(0))
      attempt.fitted.report.log_evidence += kLeadOfLogDurations;
    if (!best || attempt.fitted.report.log_evidence > best->fitted.report.log_evidence)
      best.emplace(std::move(attempt));
  }
  return sketch ? Try(set, y, target, best->warp, /*sketch=*/false, engine, context)
                : *std::move(best);
}

// The values that a row may have had before it was rounded. A count of 0 was never negative.
Interval CellOf(const NumericTarget& target, Index row) {
  const double y = target.y[row];
  const double step = target.shape.lattice.step / target.shape.scale;
  const double zero = target.shape.Standardise(0);
  const double least = std::max(target.shape.support().low.at,
                                target.sample.minimum() >= zero - (step / 100) ? zero : -INFINITY);
  return {std::min(std::max(y - (step / 2), least), y), y + (step / 2)};
}

// A rounded value lies anywhere in its cell, and a censored one above all of it.
Vector Unrounded(const TrainingSet& set, const NumericTarget& target, Random random) {
  Vector y = target.y;
  for (Index i = 0; i < y.size(); ++i) {
    const Interval cell = CellOf(target, i);
    y[i] = std::lerp(cell.low, cell.high, set.structure.OfRow(i).censored ? 1 : random.Uniform());
  }
  return y;
}

// A logistic GP on a Student-t base. That is expected to be nearly right already, unless the rows
// are durations, whose hazard may have any shape.
FittedCurves FitShape(const TrainingSet& set, FitContext context) {
  FitOptions options = context.options();
  options.base = Base::kStudent;
  if (set.structure.censored) {  // whose values are too low to fit the base to
    options.base_location = 0;
    options.base_scale = 0.9;
  }
  Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  if (!set.structure.censored || set.dimensions() > 0)
    recipe.marginal_shape = recipe.residual_shape;
  return FitLogisticGpMixture(set, NumericTarget({}, set.WeightedTargets()), context.With(recipe));
}

// Whether screening, which also looks at their spread, or else trees find anything in the
// residuals.
bool ShowAPattern(const TrainingSet& set, FitContext outer) {
  if (set.structure.censored || !Screen(set, ResponsesOf(set, 0)).features.empty()) return true;
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), outer.options());
  const Boosted trees = GrowTrees(set, set.targets, 0, outer.With(recipe));
  return trees.gains.sum() * set.weights.sum() > recipe.structure.optimism / 2;
}

// Trees of the logarithm of the residuals' size. They cannot tell the time, or name a group.
Boosted GrowSpread(const TrainingSet& residuals, FitContext context) {
  constexpr double kLeastSize = 0.2;  // or the smallest residuals would seem to say most
  BoostingRecipe recipe =
      ChooseRecipe(TableShape::Of(residuals), context.options()).structure.boosting;
  if (recipe.members == 0 || !residuals.structure.expects_later || residuals.structure.censored)
    return {};
  recipe.rate *= 2;
  const TrainingSet blind = residuals.Hiding({Role::kTrend, Role::kOfGroup, Role::kGroupEffect});
  const Eigen::ArrayXd sizes = residuals.targets.array().abs();
  Vector logs = (sizes + (kLeastSize * residuals.Mean(sizes)) + 1e-300).log();
  logs.array() -= residuals.Mean(logs);
  Random random(context.options().seed, /*stream=*/5);
  Boosted trees = Boost(blind, logs, 0, recipe, random, context.job);
  return trees.gains.sum() * residuals.weights.sum() > 5 ? trees : Boosted();
}

// The residuals take features only if those plainly help.
std::pair<Residual, Report> FitResidual(const TrainingSet& residuals, Engine engine,
                                        FitContext context) {
  FittedCurves plain = FitShape(residuals.Bare(), context);
  Residual residual{plain.estimator};
  plain.report.relevance.setZero(residuals.dimensions());
  // A feature that could name the groups would let it learn each one's own errors.
  const std::vector<Index> selected =
      residuals.FeaturesExcept({Role::kOfGroup, Role::kGroupEffect});
  const bool has_trees = residuals.structure.expects_later && !residuals.structure.censored;
  const StructureRecipe recipe =
      ChooseRecipe(TableShape::Of(residuals), context.options()).structure;
  if (engine == Engine::kLinear || has_trees || selected.empty() ||
      residuals.weights.sum() < 5 * recipe.optimism || !context.job.CanAfford(0))
    return {residual, plain.report};

  const Job::Stage stage(context.job, "fitting the residuals", 1);
  TrainingSet set = residuals.WithFeatures(selected);
  set.structure = set.structure.Untied();
  if (!ShowAPattern(set, context)) return {residual, plain.report};
  FitOptions options = context.options();
  options.base = Base::kStacked;
  FittedCurves shaped =
      set.structure.censored ? FitShape(set, context) : FitWithExperts(set, {}, options, context);
  if (!Gain(ScoredRows::Of(set), shaped.report.held_out, plain.report.held_out)
           .Exceeds(recipe.least_errors, recipe.optimism))
    return {residual, plain.report};

  residual = {shaped.estimator, selected, set.x.colwise().minCoeff(), set.x.colwise().maxCoeff()};
  for (Index k = 0; k < set.dimensions(); ++k) {
    if (residuals.structure.OfFeature(selected[static_cast<size_t>(k)]) == Role::kTrend) continue;
    residual.low[k] = -FLT_MAX;
    residual.high[k] = FLT_MAX;
  }
  plain.report.relevance(selected) = shaped.report.relevance;
  shaped.report.relevance = plain.report.relevance;
  return {residual, shaped.report};
}

}  // namespace

FittedEstimator FitLocationModel(const TrainingSet& set, const NumericTarget& target, Engine engine,
                                 FitContext context) {
  const Vector y = Unrounded(set, target, Random(context.options().seed, /*stream=*/4));
  auto [warp, fitted, likelihood] = TryEachWarp(set, y, target, engine, context);
  const auto& [means, variances] = fitted.held_out;
  const Index n = variances.size();
  Eigen::ArrayXd sds = (variances + likelihood.Noises(n)).cwiseSqrt();

  TrainingSet residuals = set.FirstRows(n);
  residuals.targets = (y.head(n).unaryExpr(warp) - means.col(0)).array() / sds;
  residuals.fine_lengths.setZero();
  // The observations of a row share one draw from its cell. Counted singly, they would make a
  // spike.
  residuals.weights /= std::max(residuals.Mean(residuals.counts), 1.0);
  residuals.counts = residuals.counts.cwiseMin(1);
  const Boosted spread = GrowSpread(residuals, context);
  if (spread.forest) {
    sds *= spread.held_out.col(0).array().exp();
    residuals.targets.array() /= spread.held_out.col(0).array().exp();
  }
  auto [residual, shape] = FitResidual(residuals, engine, context);

  Report report = std::move(fitted.report);
  report.Include(shape, "residual.", 1);
  report.hyperparameters["noise_sd"] = std::sqrt(set.Mean(likelihood.Noises(n)));
  report.held_out = std::move(shape.held_out);
  const double step = target.shape.lattice.step / target.shape.scale;
  for (Index i = 0; i < report.held_out.size(); ++i) {
    const double share_of_step = step > 0 ? CellOf(target, i).width() / step : 1;
    report.held_out[i] += set.structure.OfRow(i).censored
                              ? 0
                              : warp.LogSlope(y[i]) + std::log(share_of_step / sds[i]);
  }
  const double usual_variance = Sample(residuals.Weighted(variances)).Quantile(0.5);
  auto model = std::make_shared<LocationModel>(
      LocationModel::Parts{std::move(fitted.function), warp, likelihood.noise(), usual_variance,
                           std::move(residual), likelihood.group_noise(), spread.forest});
  model->LimitUpperTail(set, fitted.held_out, target);
  return {std::move(model), std::move(report)};
}

}  // namespace gpserve
