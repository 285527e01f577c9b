#include "core/models/density/density_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/data/column_encoding.h"
#include "core/distribution/censored_piles.h"
#include "core/models/classifier/classifier.h"
#include "core/models/experts/experts.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/regression/heavy_tailed.h"
#include "core/models/regression/regression.h"
#include "core/models/structural/location_model.h"
#include "core/models/structural/structural_regression.h"
#include "core/recipe/method.h"

namespace gpserve {
namespace {

constexpr double kHarmlessMeanWeight = 1.1;

// Whether most rows share their predictors with a row that has another target.
bool PredictorsRepeat(const TrainingSet& set) {
  Random random(0);
  const Vector direction = Vector::NullaryExpr(set.dimensions(), [&] { return random.Normal(); });
  std::vector<double> shadows(static_cast<size_t>(set.rows()));
  for (Index i = 0; double& shadow : shadows) shadow = set.x.row(i++).cast<double>().dot(direction);
  std::ranges::sort(shadows);
  return 2 * std::ranges::unique(shadows).size() >= shadows.size();
}

// Whether neighbouring values are mostly one or two steps apart. Random ones are far less even.
bool FillsALattice(const Sample& sample) {
  std::vector<double> gaps;
  for (size_t i = 1; i < sample.values().size(); ++i) {
    gaps.push_back(sample.values()[i].value - sample.values()[i - 1].value);
  }
  std::ranges::sort(gaps);
  return gaps.size() < 4 || gaps[gaps.size() / 2] < 2.5 * gaps[gaps.size() / 10];
}

bool IsFunctionOfACategory(const TrainingSet& set) {
  return set.rows() <= set.dimensions() &&
         (set.x.array() == 0 || set.x.array() == kIndicatorHeight).all();
}

// Independent rows with a smooth target never agree exactly. If such rows come with counts above 1,
// they say which rows matter more, but taken as replicates they would say that there is no noise.
// Returns the factor that brings them to a mean of 1, or 1 if the rows could have met by chance.
double DiscountForCopies(const TrainingSet& set, const NumericTarget& target) {
  const double mean = set.weights.mean();
  if (mean < kHarmlessMeanWeight || IsFunctionOfACategory(set) ||
      (FillsALattice(target.sample) && PredictorsRepeat(set))) {
    return 1;
  }
  return 1 / mean;
}

FittedEstimator FitEstimator(const TrainingSet& set, const NumericTarget& target, Engine engine,
                             FitContext outer) {
  const FitOptions& options = outer.options();
  const bool regress = options.task == Task::kRegress;
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  const FitContext context = outer.With(recipe);
  if (regress)
    return (engine == Engine::kStructural ? FitStructuralRegression : FitRegression)(set, target,
                                                                                     context);
  // A logistic GP's base cannot learn from censored rows.
  if (engine != Engine::kGp || set.structure.censored)
    return FitLocationModel(set, target, engine, context);
  if (options.family == Family::kLatent) return FitLatentGp(set, target, context);
  return FitWithExperts(set, target.shape, options, outer);
}

// The score of a censored row is a probability, which has no units.
Vector InOwnUnits(const TrainingSet& set, const TargetShape& shape, Vector scores) {
  for (Index i = 0; i < scores.size(); ++i)
    scores[i] -= set.structure.OfRow(i).censored ? 0 : std::log(shape.scale);
  return scores;
}

FittedDensity FitSmooth(const TrainingSet& set, const TargetShape& shape, Engine engine,
                        FitContext context) {
  const NumericTarget target(shape, set.WeightedTargets());
  if (const double discount = DiscountForCopies(set, target); discount < 1) {
    TrainingSet discounted = set;
    discounted.weights *= discount;
    discounted.counts *= discount;
    return FitSmooth(discounted, shape, engine, context);
  }
  FittedEstimator fitted;
  if (engine == Engine::kBaseline) {
    // Without predictors it is the model that was asked for, and else the default one.
    FitOptions usual = UsualDensity(Base::kStudent);
    usual.task = context.options().task;
    const Recipe recipe{set.dimensions() > 0 ? usual : context.options()};
    fitted = FitEstimator(set.Bare(), target, Engine::kGp, context.With(recipe));
    fitted.estimator = IgnoringFeatures(fitted.estimator, shape);
  } else {
    fitted = FitEstimator(set, target, engine, context);
  }
  fitted.report.held_out = InOwnUnits(set, shape, fitted.report.held_out);
  fitted.report.log_evidence += set.weights.dot(InOwnUnits(set, shape, Vector::Zero(set.rows())));
  return {{shape, std::nullopt, fitted.estimator}, std::move(fitted.report)};
}

// A classifier shares the probability between the masses and the rest, whose rows alone are smooth.
FittedDensity FitWithMasses(const TrainingSet& set, const TargetShape& shape, Engine engine,
                            FitContext context) {
  const auto [labels, log_chances] = AssignToMasses(set, shape.masses);
  std::vector<Index> rest;
  for (Index i = 0; i < set.rows(); ++i) {
    if (labels[i] == std::ssize(shape.masses)) rest.push_back(i);
  }
  if (rest.empty() || set.targets(rest).minCoeff() == set.targets(rest).maxCoeff())
    throw Failure(absl::FailedPreconditionError("too few values lie beside the point masses"));
  FittedClassifier shares = FitGate(set, labels, context, engine);
  FittedDensity fitted = FitSmooth(set.WithRows(rest), shape, engine, context);
  fitted.report.Include(shares.report, "masses.", 1);
  fitted.report.log_evidence += shares.report.log_evidence;
  std::vector<const Vector*> within(shape.masses.size());
  within.push_back(&fitted.report.held_out);
  fitted.report.held_out = JoinScores(
      shares.report.held_out - log_chances.head(shares.report.held_out.size()), labels, within);
  fitted.model.shares = std::move(shares.model);
  return fitted;
}

}  // namespace

TargetShape ShapeOf(const TrainingSet& set, const FitOptions& options) {
  const Interval bounds{options.lower_bound.value_or(-INFINITY),
                        options.upper_bound.value_or(INFINITY)};
  const std::vector<WeightedValue> values = set.WeightedTargets();
  if (options.task == Task::kRegress) return PlainShape(values, bounds);
  // A pile of censored rows is where the watching stopped.
  std::vector<WeightedValue> seen;
  for (Index i = 0; const WeightedValue& value : values) {
    if (!set.structure.OfRow(i++).censored) seen.push_back(value);
  }
  std::vector<double> masses = FindPiles(seen);
  // No value but 0 is the same at any exposure. An amount is 0 only if nothing happened, so even
  // one such row shows a mass.
  if (set.structure.exposed) {
    const bool has_mass =
        AreSmallCounts(set) ? std::ranges::count(masses, 0) > 0 : set.targets.minCoeff() == 0;
    masses.assign(has_mass ? 1 : 0, 0);
  }
  TargetShape shape = FindShape(values, bounds, std::move(masses));
  if (set.structure.censored) shape.fences.high = INFINITY;
  return shape;
}

FittedDensity FitDensity(const TrainingSet& set, const TargetShape& shape, Engine engine,
                         FitContext context) {
  return (shape.masses.empty() ? FitSmooth : FitWithMasses)(set, shape, engine, context);
}

FittedDensity FitRobustRegression(const TrainingSet& set, Engine engine, FitContext context) {
  TargetShape shape = ShapeOfBulk(set);
  shape.bounds = ShapeOf(set, context.options()).bounds;
  const auto gaussian = [&](const TrainingSet& reweighted) {
    FittedDensity fitted = FitSmooth(reweighted, shape, engine, context);
    return FittedEstimator{fitted.model.estimator, std::move(fitted.report)};
  };
  FittedEstimator fitted = FitHeavyTailed(set, shape, gaussian, context.job);
  fitted.report.held_out = InOwnUnits(set, shape, fitted.report.held_out);
  return {{shape, std::nullopt, fitted.estimator}, std::move(fitted.report)};
}

}  // namespace gpserve
