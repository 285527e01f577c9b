#include <algorithm>
#include <cmath>

#include "core/api/failure.h"
#include "core/distribution/censored_piles.h"
#include "core/distribution/numeric_target.h"
#include "core/models/classifier/monotone_classifier.h"
#include "core/models/density/monotone_density.h"
#include "core/models/experts/experts.h"
#include "core/models/regression/regression.h"
#include "core/monotone/monotone_stack.h"
#include "core/monotone/score_fit.h"
#include "core/recipe/method.h"

namespace gpserve {
namespace {

// A set whose targets are latent values, standardised in turn.
struct LatentTargets {
  LatentTargets(TrainingSet rows, const SoftWalls& map)
      : set(std::move(rows)),
        log_slopes(set.targets.unaryExpr([&](double y) { return map.LogSlope(y); })) {
    for (double& y : set.targets) y = map.ToLatent(y);
    Standardise(Sample(set.WeightedTargets()), /*robust=*/true, units);
    for (double& y : set.targets) y = units.Standardise(y);
  }

  TrainingSet set;
  Vector log_slopes;  // of the map at each row
  TargetShape units;
};

// The knee under which splines best predict held-out rows: a small one for effects that add, and a
// large one for effects that multiply.
double ChooseKnee(const TrainingSet& set, const TargetShape& shape, const Constraints& constraints,
                  FitContext context) {
  constexpr Index kRows = 2000;
  const Interval walls = SoftWalls(shape, 1).walls;
  if (std::isinf(walls.low) && std::isinf(walls.high)) return 1;
  std::pair<double, double> best{-INFINITY, 1};
  for (const double knee : {0.03, 0.3, 1.0, 3.0, 30.0}) {
    const LatentTargets latent(set.FirstRows(kRows), SoftWalls(shape, knee));
    const Vector scores = FitOneLayer(latent.set, constraints, context.job).log_scores;
    best = std::max(
        best, {latent.set.Mean(scores + latent.log_slopes) - std::log(latent.units.scale), knee});
  }
  return best.second;
}

// The held-out scores are densities at one value in each row's cell. Those of the whole cells are
// higher on average, and it is with such that the baseline competes. `set` has those values.
void ScoreWholeCells(const TrainingSet& set, FittedDensity& fitted) {
  constexpr Index kRows = 1000;
  constexpr double kFineStep = 0.1;  // in standard deviations
  const TargetShape& shape = fitted.model.shape;
  if (shape.lattice.step < kFineStep * shape.scale) return;
  Vector& scores = fitted.report.held_out;
  const TrainingSet rows = set.FirstRows(std::min(scores.size(), kRows));
  Vector gains(rows.rows());
  for (Index i = 0;
       const auto& each : fitted.model.estimator->Predict(InputBlock::Of(rows), shape)) {
    gains[i] = each->LogDensity(rows.targets[i]) - each->curve()->LogDensity(rows.targets[i]);
    ++i;
  }
  gains = gains.array().isFinite().select(gains, 0).cwiseMin(2);  // so that no outlier decides
  scores.head(rows.rows()) += gains;
  scores.tail(scores.size() - rows.rows()).array() += rows.Mean(gains);
}

// What a GP of the free features finds in the errors of one layer of splines, for each row. To a
// score that would be noise, so it learns better without it.
Vector WhatSplinesMiss(const TrainingSet& set, const MonotoneMethod& how, Job& job) {
  constexpr Index kRows = 2000;
  constexpr double kFarthestError = 4;  // in robust standard deviations
  const std::vector<Index>& free = how.constraints.free;
  Vector found = Vector::Zero(set.rows());
  if (free.size() < 2 || how.engine != Engine::kGp || !job.CanAfford(0)) return found;
  TrainingSet errors = set.FirstRows(kRows);
  errors.targets -= FitOneLayer(errors, how.constraints, job).held_out;
  errors = errors.WithFeatures(free);
  const double farthest = kFarthestError * Sample(errors.WeightedTargets()).RobustScale();
  errors.targets = errors.targets.cwiseMax(-farthest).cwiseMin(farthest);
  if (errors.targets.minCoeff() == errors.targets.maxCoeff()) return found;

  const TableShape size = TableShape::Of(errors);
  const Recipe recipe = ChooseRecipe(
      size,
      *ChooseMethod({.task = Task::kRegress, .trees = Trees::kOff, .effort = Effort::kLow}, size));
  const NumericTarget target(PlainShape(errors.WeightedTargets(), {-INFINITY, INFINITY}),
                             errors.WeightedTargets());
  const Job::Stage stage(job, "fitting", 0.1);
  Random random(0);
  const FittedEstimator gp = FitRegression(errors, target, {recipe, job, random});
  const Index held = gp.report.predictions.mean.rows();
  found.head(held) = gp.report.predictions.mean.col(0);
  if (errors.Mean((target.y.head(held) - found.head(held)).cwiseAbs2()) > 1) return 0 * found;
  ForBlocks(job, set.rows() - held, /*block=*/256, [&](Index first, Index count) {
    const InputBlock block = InputBlock::Of(set.x.middleRows(held + first, count));
    for (const MeanAndVariance& f :
         gp.estimator->Latent(block.WithFeatures(free), Variance::kEstimated))
      found[held + first++] = f.mean;
  });
  return target.shape.scale * found;
}

// Puts each target anywhere in its cell, or in its heap's zone, and standardises it. Returns what
// takes the log density there to the row's own score.
Vector Unround(const TargetShape& shape, const Heaps& heaps, Random random, Vector& targets) {
  Vector gains(targets.size());
  for (Index i = 0; double& y : targets) {
    const auto heap = std::ranges::find(
        heaps.all, y, [&](const Heaps::Heap& each) { return shape.masses[each.mass]; });
    if (heap == heaps.all.end()) {
      y = shape.Standardise(y + (shape.lattice.step * (random.Uniform() - 0.5)));
      gains[i++] = heaps.LogKept(y) - std::log(shape.scale);
    } else {
      y = std::lerp(heap->zone.low, heap->zone.high, random.Uniform());
      gains[i++] = std::log(heap->share * std::max(heap->zone.width(), 1e-300));
    }
  }
  return gains;
}

// Of the rows that lie in no point mass at either end.
FittedDensity FitMonotoneRest(TrainingSet set, const TargetShape& shape, const MonotoneMethod& how,
                              FitContext context) {
  Heaps heaps = Heaps::Of(set, shape);
  const Vector gains =
      Unround(shape, heaps, Random(context.options().seed, /*stream=*/4), set.targets);
  const double knee = ChooseKnee(set, shape, how.constraints, context);
  auto [latent, log_slopes, units] = LatentTargets(set, SoftWalls(shape, knee));
  const Vector whole_targets = latent.targets;
  latent.targets -= WhatSplinesMiss(latent, how, context.job);
  FittedScore fitted = FitScore(latent, 0, how.constraints, how.boosted, context);
  fitted.score.intercept = units.centre;
  fitted.score.scale = units.scale;

  const std::vector<Index>& free = how.constraints.free;
  latent.targets = units.scale * (whole_targets - fitted.held_out);
  TargetShape of_residuals;
  Standardise(Sample(latent.WeightedTargets()), /*robust=*/context.options().task == Task::kDensity,
              of_residuals);
  auto [residual, report, features] =
      free.empty() && how.engine == Engine::kGp
          ? FitDensity(latent, of_residuals, Engine::kBaseline, context)
          : FitDensity(latent.WithFeatures(free), of_residuals, how.engine, context);
  log_slopes += gains;
  report.held_out += log_slopes.head(report.held_out.size());
  report.log_evidence += latent.weights.dot(log_slopes);
  fitted.AddTo(free, report);
  FittedDensity whole{{shape, std::nullopt,
                       std::make_shared<MonotoneDensity>(MonotoneDensity::Parts{
                           std::move(fitted.score), free, std::move(residual), knee})},
                      std::move(report)};
  whole.model.heaps = std::move(heaps);
  ScoreWholeCells(set, whole);
  return whole;
}

// The classes are the masses in order, and then the rest. A mass below all else loses probability
// as the target goes up, and one above gains it. Those in between are heaps, whose rows count as
// the rest.
FittedClassifier FitMonotoneShares(const TrainingSet& set, Index classes, bool lowest, bool highest,
                                   const MonotoneMethod& how, FitContext context) {
  if (!lowest && !highest) return FitOnFeatures(set, classes, {}, Engine::kBaseline, context);
  const auto fit_others = [&](const TrainingSet& others, Index count) {
    return FitMonotoneShares(others, count, false, lowest && highest, how, context);
  };
  const MonotoneMethod reversed{how.constraints.Reversed(), how.boosted, how.engine};
  FittedClassifier fitted = FitMonotoneClassifier(set, classes, lowest ? 0 : classes - 2,
                                                  lowest ? reversed : how, fit_others, context);
  fitted.features = Iota(set.dimensions());
  return fitted;
}

}  // namespace

FittedDensity FitMonotoneDensity(const TrainingSet& set, const TargetShape& shape,
                                 const MonotoneMethod& how, FitContext context) {
  if (shape.masses.empty()) return FitMonotoneRest(set, shape, how, context);
  const Index masses = std::ssize(shape.masses);
  const bool lowest = shape.masses.front() <= shape.fences.low;
  const bool highest = shape.masses.back() >= shape.fences.high;
  const Eigen::VectorXi labels = AssignToMasses(set, shape.masses).labels.unaryExpr([&](int label) {
    return (lowest && label == 0) || (highest && label == masses - 1) ? label
                                                                      : static_cast<int>(masses);
  });
  std::vector<Index> rest = Iota(set.rows());
  std::erase_if(rest, [&](Index i) { return labels[i] < masses; });
  if (rest.empty() || set.targets(rest).minCoeff() == set.targets(rest).maxCoeff())
    throw Failure(absl::FailedPreconditionError("too few values lie beside the point masses"));

  TrainingSet labelled = set;
  labelled.targets = labels.cast<double>();
  FittedClassifier shares = FitMonotoneShares(labelled, masses + 1, lowest, highest, how, context);
  FittedDensity fitted = FitMonotoneRest(set.WithRows(rest), shape, how, context);
  fitted.report.Include(shares.report, "masses.", 1);
  fitted.report.log_evidence += shares.report.log_evidence;
  std::vector<const Vector*> within(shape.masses.size());
  within.push_back(&fitted.report.held_out);
  fitted.report.held_out = JoinScores(shares.report.held_out, labels, within);
  fitted.model.shares = std::move(shares.model);
  return fitted;
}

}  // namespace gpserve
