#include <cmath>

#include "core/models/density/density_fit.h"
#include "core/models/structural/counts.h"
#include "core/models/structural/successes.h"

namespace gpserve {
namespace {

// Zero is one more count, and no mass.
FittedDensity OfCounts(FittedEstimator fitted, Interval bounds) {
  return {{{.lattice = {0, 1}, .bounds = bounds, .discrete = true}, std::nullopt, fitted.estimator},
          std::move(fitted.report)};
}

// Of the targets that are not 0. A wild one hardly moves it.
double UsualSize(const TrainingSet& set) {
  return std::exp(set.Mean(set.targets.array().max(1).log()) /
                  set.Mean((set.targets.array() > 0).cast<double>()));
}

}  // namespace

bool AreWhole(const TrainingSet& set) {
  constexpr double kLargest = 1e7;  // that a model of counts can describe
  const auto y = set.targets.array();
  return !set.structure.censored && y.minCoeff() >= 0 && (y == y.floor()).all() &&
         UsualSize(set) < kLargest;
}

// Beyond this size, a count is much like any other amount.
bool AreSmallCounts(const TrainingSet& set) { return AreWhole(set) && UsualSize(set) < 30; }

bool AreSuccesses(const TrainingSet& set) {
  constexpr double kMostlyRight = 0.95;  // held-out rows decide whether the others are mistakes
  const Eigen::ArrayXd trials = set.OfContexts(&RowContext::exposure);
  return set.structure.exposed && AreWhole(set) &&
         set.Mean((trials == trials.floor() && set.targets.array() <= trials).cast<double>()) >
             kMostlyRight;
}

FittedDensity FitAsCounts(const TrainingSet& set, Interval bounds, Engine engine,
                          FitContext context) {
  return OfCounts(FitCounts(set, engine, context), bounds);
}

FittedDensity FitAsSuccesses(const TrainingSet& set, Interval bounds, Engine engine,
                             FitContext context) {
  return OfCounts(FitSuccesses(set, engine, context), bounds);
}

FittedDensity FitAsRates(const TrainingSet& set, Engine engine, FitContext context) {
  const Vector exposures = set.OfContexts(&RowContext::exposure);
  const ConditionalDistribution::Rate rate{set.Mean(exposures.cwiseAbs2()) / set.Mean(exposures)};
  TrainingSet rates = set.WithOneMore(Vector::NullaryExpr(
      set.rows(), [&](Index i) { return rate.FeatureOf(set.structure.OfRow(i)); }));
  rates.targets.array() /= exposures.array();
  TargetShape shape = ShapeOf(rates, {.task = Task::kDensity, .lower_bound = 0});
  // Rates may lie on a lattice by the way the exposures were rounded.
  shape.lattice = {};
  shape.discrete = false;
  shape.fences = {-INFINITY, INFINITY};
  if (rates.targets.minCoeff() == rates.targets.maxCoeff())
    throw Failure(absl::FailedPreconditionError(
        "the target is the same multiple of the exposure in every row; send rows that differ"));

  FittedDensity fitted = FitDensity(rates, shape, engine, context);
  fitted.model.rate = rate;
  fitted.report.relevance.conservativeResize(set.dimensions());
  for (Index i = 0; double& score : fitted.report.held_out) {
    if (shape.MassAt(set.targets[i]) < 0) score -= std::log(exposures[i]);
    ++i;
  }
  return fitted;
}

}  // namespace gpserve
