#include "core/models/density/density_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/data/column_encoding.h"
#include "core/models/classifier/classifier.h"
#include "core/models/experts/experts.h"
#include "core/models/latent_gp/latent_gp.h"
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

FittedEstimator FitEstimator(const TrainingSet& set, const NumericTarget& target,
                             const FitOptions& options, FitContext outer, Engine engine) {
  const bool regress = options.task == Task::kRegress;
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  const FitContext context = outer.With(recipe);
  // A GP's mean cannot learn from censored rows.
  if (engine == Engine::kStructural || set.structure.censored)
    return (regress ? FitStructuralRegression : FitLocationModel)(set, target, context);
  if (!regress && options.family != Family::kLatent)
    return FitWithExperts(set, target.shape, options, outer);
  return (regress ? FitRegression : FitLatentGp)(set, target, context);
}

// The default method of the same task, on the target alone.
FittedEstimator FitBaseline(const TrainingSet& set, const NumericTarget& target,
                            FitContext context) {
  FitOptions options = UsualDensity(Base::kStudent);
  options.task = context.options().task;
  const Job::Stage stage(context.job, "fitting the baseline", 0.02);
  return FitEstimator(set.Bare(), target, options, context, Engine::kGp);
}

// The score of a censored row is a probability, which has no units.
Vector InOwnUnits(const TrainingSet& set, const TargetShape& shape, Vector scores) {
  for (Index i = 0; i < scores.size(); ++i)
    scores[i] -= set.structure.OfRow(i).censored ? 0 : std::log(shape.scale);
  return scores;
}

FittedDensity FitSmooth(const TrainingSet& set, const TargetShape& shape, FitContext context,
                        Engine engine) {
  const NumericTarget target(shape, set.WeightedTargets());
  if (const double discount = DiscountForCopies(set, target); discount < 1) {
    TrainingSet discounted = set;
    discounted.weights *= discount;
    discounted.counts *= discount;
    return FitSmooth(discounted, shape, context, engine);
  }
  // Screening may have left a fold no features.
  const bool plain = set.dimensions() == 0 && engine == Engine::kGp;
  const bool baseline_alone = plain && context.options().base == Base::kStacked;
  FittedEstimator baseline = plain && !baseline_alone
                                 ? FitEstimator(set, target, context.options(), context, engine)
                                 : FitBaseline(set, target, context);
  FittedEstimator fitted =
      plain ? baseline : FitEstimator(set, target, context.options(), context, engine);

  fitted.report.held_out = InOwnUnits(set, shape, fitted.report.held_out);
  fitted.report.log_evidence += set.weights.dot(InOwnUnits(set, shape, Vector::Zero(set.rows())));
  return {{shape, std::nullopt, fitted.estimator},
          baseline.estimator,
          std::move(fitted.report),
          InOwnUnits(set, shape, baseline.report.held_out)};
}

// A classifier shares the probability between the masses and the rest, whose rows alone are smooth.
FittedDensity FitWithMasses(const TrainingSet& set, const TargetShape& shape, FitContext context,
                            Engine engine) {
  Eigen::VectorXi labels(set.rows());
  std::vector<Index> rest;
  for (Index i = 0; i < set.rows(); ++i) {
    const std::ptrdiff_t mass = set.structure.OfRow(i).censored ? -1 : shape.MassAt(set.targets[i]);
    labels[i] = static_cast<int>(mass < 0 ? std::ssize(shape.masses) : mass);
    if (mass < 0) rest.push_back(i);
  }
  if (rest.empty() || set.targets(rest).minCoeff() == set.targets(rest).maxCoeff()) {
    throw Failure(absl::FailedPreconditionError("too few values lie beside the point masses"));
  }
  FittedClassifier shares = FitGate(set, labels, context, engine);
  FittedDensity fitted = FitSmooth(set.WithRows(rest), shape, context, engine);
  fitted.report.Include(shares.report, "masses.", 1);
  fitted.report.log_evidence += shares.report.log_evidence;
  const auto join = [&](const Vector& of_classes, const Vector& of_rest) {
    std::vector<const Vector*> within(shape.masses.size());
    within.push_back(&of_rest);
    return JoinScores(of_classes, labels, within);
  };
  fitted.report.held_out = join(shares.report.held_out, fitted.report.held_out);
  fitted.baseline_scores = join(shares.baseline_scores, fitted.baseline_scores);
  fitted.conditional.shares = std::move(shares.classifier);
  return fitted;
}

}  // namespace

TargetShape ShapeOf(const TrainingSet& set, const FitOptions& options) {
  const Interval bounds{options.lower_bound.value_or(-INFINITY),
                        options.upper_bound.value_or(INFINITY)};
  if (options.task == Task::kRegress) return PlainShape(set.WeightedTargets(), bounds);
  if (!set.structure.censored && !set.structure.exposed)
    return FindShape(set.WeightedTargets(), bounds);
  // A pile of censored rows is where the watching stopped, and no value but 0 is the same at any
  // exposure.
  return FindShape(set.WeightedTargets(), bounds,
                   set.targets.minCoeff() == 0 ? Piles::kZero : Piles::kNone);
}

FittedDensity FitDensity(const TrainingSet& set, const TargetShape& shape, FitContext context,
                         Engine engine) {
  return (shape.masses.empty() ? FitSmooth : FitWithMasses)(set, shape, context, engine);
}

FittedDensity FitBareDensity(const TrainingSet& set, const TargetShape& shape, FitContext context) {
  FittedDensity fitted = FitDensity(set.Bare(), shape, context);
  fitted.GiveWayToBaseline();
  return fitted;
}

void FittedDensity::GiveWayToBaseline() {
  conditional.estimator = IgnoringFeatures(baseline);
  if (conditional.shares) conditional.shares->GiveWayToBaseline();
}

}  // namespace gpserve
