#include <cmath>

#include "core/distribution/numeric_target.h"
#include "core/models/density/density_fit.h"
#include "core/models/structural/counts.h"

namespace gpserve {
namespace {

// From here on, a count is much like any other amount.
constexpr double kLargeCount = 30;

FittedDensity FitAsCounts(const TrainingSet& set, const TargetShape& shape, FitContext context) {
  // Zero is one more count, and no mass.
  const TargetShape of_counts{.lattice = {0, 1}, .bounds = shape.bounds, .discrete = true};
  auto [estimator, report] = FitCounts(set, context);
  return {{of_counts, std::nullopt, estimator}, nullptr, std::move(report), {}};
}

FittedDensity FitAsRates(const TrainingSet& set, FitContext context) {
  const Vector exposures =
      Vector::NullaryExpr(set.rows(), [&](Index i) { return set.structure.OfRow(i).exposure; });
  const ConditionalDistribution::Rate rate{set.Mean(exposures.cwiseAbs2()) / set.Mean(exposures)};
  TrainingSet rates = set.WithOneMore(Vector::NullaryExpr(
      set.rows(), [&](Index i) { return rate.FeatureOf(set.structure.OfRow(i)); }));
  rates.targets.array() /= exposures.array();
  TargetShape shape = FindShape(rates.WeightedTargets(), {0, INFINITY}, Piles::kZero);
  // Rates may lie on a lattice by the way the exposures were rounded.
  shape.lattice = {};
  shape.discrete = false;
  shape.fences = {-INFINITY, INFINITY};
  if (rates.targets.minCoeff() == rates.targets.maxCoeff())
    throw Failure(absl::FailedPreconditionError(
        "the target is the same multiple of the exposure in every row; send rows that differ"));

  FittedDensity fitted = FitDensity(rates, shape, context, Engine::kStructural);
  fitted.conditional.rate = rate;
  fitted.report.relevance.conservativeResize(set.dimensions());
  for (Index i = 0; double& score : fitted.report.held_out) {
    if (shape.MassAt(set.targets[i]) < 0) score -= std::log(exposures[i]);
    ++i;
  }
  return fitted;
}

}  // namespace

std::vector<Description> DescriptionsOf(const TrainingSet& set, const TargetShape& shape,
                                        const FitOptions& options) {
  const Structure& structure = set.structure;
  const Eigen::ArrayXd y = set.targets;
  const bool whole = options.task == Task::kDensity && !structure.censored && y.minCoeff() >= 0 &&
                     y.maxCoeff() < 1e8 && (y == y.floor()).all();
  // The usual size of those that are not 0.
  const bool small =
      whole && set.Mean(y.max(1).log()) < std::log(kLargeCount) * set.Mean((y > 0).cast<double>());
  // Ratings and the like vary less than any Poisson count would.
  const double mean = set.Mean(y);
  const bool dispersed = set.Mean((y - mean).square()) > 0.7 * mean;

  std::vector<Description> descriptions;
  if (structure.exposed ? whole : small && dispersed && shape.lattice.step == 1)
    descriptions.push_back(Description::kCounts);
  if (structure.exposed ? !small : structure.ties_rows() || structure.censored)
    descriptions.push_back(Description::kLocation);
  return descriptions;
}

FittedDensity FitStructuralDensity(const TrainingSet& set, const TargetShape& shape,
                                   Description description, FitContext context) {
  if (description == Description::kCounts) return FitAsCounts(set, shape, context);
  return set.structure.exposed ? FitAsRates(set, context)
                               : FitDensity(set, shape, context, Engine::kStructural);
}

}  // namespace gpserve
