#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/data/column_encoding.h"
#include "core/models/classifier/classifier.h"
#include "core/models/density/density_model.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/models/regression/regression.h"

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

double DiscountForCopies(const TrainingSet& set, const NumericTarget& target) {
  const double mean = set.weights.mean();
  if (mean < kHarmlessMeanWeight || IsFunctionOfACategory(set) ||
      (FillsALattice(target.sample) && PredictorsRepeat(set))) {
    return 1;
  }
  return 1 / mean;
}

FittedEstimator FitEstimator(const TrainingSet& set, const NumericTarget& target,
                             const FitOptions& options, FitContext outer) {
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  const FitContext context{recipe, outer.job, outer.random};
  if (options.task == Task::kRegress) return FitRegression(set, target, context);
  if (options.family == Family::kLatent) return FitLatentGp(set, target, context);
  return FitLogisticGpMixture(set, target, context);
}

// The default method of the same task, on the target alone.
FittedEstimator FitBaseline(const TrainingSet& set, const NumericTarget& target,
                            FitContext context) {
  const FitOptions options{.task = context.options().task,
                           .kernel = Kernel::kAdaptive,
                           .hyper = Hyper::kMode,
                           .inference = Inference::kLaplace,
                           .family = Family::kLogistic,
                           .form = Form::kStretched,
                           .base = Base::kStudent};
  const Job::Stage stage(context.job, "fitting the baseline", 0.02);
  return FitEstimator({FloatMatrix(set.rows(), 0), set.weights, {}}, target, options, context);
}

FittedClassifier FitShares(const TrainingSet& set, Eigen::VectorXi labels, Index classes,
                           FitContext context) {
  FitOptions options = context.options();
  options.link = classes == 2 ? Link::kProbit : Link::kSoftmax;
  options.inference = Inference::kEp;
  options.hyper = Hyper::kMode;
  const Job::Stage stage(context.job, "fitting the point masses", 0.25);
  const Recipe recipe = ChooseRecipe(TableShape::Of(set, classes), options);
  return FitClassifier(set, std::move(labels), classes, {recipe, context.job, context.random});
}

FittedDensity FitSmooth(const TrainingSet& set, const std::vector<WeightedValue>& values,
                        const TargetShape& shape, FitContext context) {
  const NumericTarget target(shape, values);
  if (const double discount = DiscountForCopies(set, target); discount < 1) {
    std::vector<WeightedValue> discounted = values;
    for (WeightedValue& value : discounted) value.weight *= discount;
    return FitSmooth({set.x, discount * set.weights, set.column_of_feature}, discounted, shape,
                     context);
  }
  const bool plain = set.dimensions() == 0;
  FittedEstimator baseline = plain ? FittedEstimator() : FitBaseline(set, target, context);
  FittedEstimator fitted = FitEstimator(set, target, context.options(), context);
  if (plain) baseline = fitted;

  const double log_scale = std::log(target.shape.scale);
  const Index n = std::min(fitted.report.held_out.size(), baseline.report.held_out.size());
  fitted.report.held_out = Vector(fitted.report.held_out.head(n).array() - log_scale);
  fitted.report.log_evidence -= log_scale * set.weights.sum();
  return {target.shape,
          std::nullopt,
          fitted.estimator,
          baseline.estimator,
          std::move(fitted.report),
          baseline.report.held_out.head(n).array() - log_scale};
}

// A classifier shares the probability between the masses and the rest, whose rows alone are smooth.
FittedDensity FitWithMasses(const TrainingSet& set, const std::vector<WeightedValue>& values,
                            const TargetShape& shape, FitContext context) {
  const auto rest_label = static_cast<int>(shape.masses.size());
  Eigen::VectorXi labels(set.rows());
  std::vector<WeightedValue> rest_values;
  TrainingSet rest = set;
  for (Index i = 0; const WeightedValue& value : values) {
    const std::ptrdiff_t mass = shape.MassAt(value.value);
    labels[i] = mass < 0 ? rest_label : static_cast<int>(mass);
    if (mass < 0) {
      rest.x.row(std::ssize(rest_values)) = set.x.row(i);
      rest.weights[std::ssize(rest_values)] = value.weight;
      rest_values.push_back(value);
    }
    ++i;
  }
  rest.x.conservativeResize(std::ssize(rest_values), Eigen::NoChange);
  rest.weights.conservativeResize(std::ssize(rest_values));

  FittedClassifier shares = FitShares(set, labels, rest_label + 1, context);
  FittedDensity fitted = FitSmooth(rest, rest_values, shape, context);
  fitted.report.Include(shares.report, "masses.", 1);
  fitted.report.log_evidence += shares.report.log_evidence;

  // Each row scores its class, and a smooth one its density too, for as many rows as both have.
  Vector scores = shares.report.held_out;
  Vector baseline = shares.classifier.frequencies()(labels.head(scores.size())).array().log();
  Index row = 0;
  for (Index smooth = 0; row < scores.size(); ++row) {
    if (labels[row] != rest_label) continue;
    if (smooth == fitted.baseline_scores.size()) break;
    scores[row] += fitted.report.held_out[smooth];
    baseline[row] += fitted.baseline_scores[smooth++];
  }
  fitted.report.held_out = scores.head(row);
  fitted.baseline_scores = baseline.head(row);
  fitted.shares = std::move(shares.classifier);
  return fitted;
}

}  // namespace

FittedDensity FitDensity(const TrainingSet& set, const std::vector<WeightedValue>& values,
                         FitContext context) {
  const FitOptions& options = context.options();
  const Interval bounds{options.lower_bound.value_or(-INFINITY),
                        options.upper_bound.value_or(INFINITY)};
  const TargetShape shape =
      options.task == Task::kRegress ? PlainShape(values, bounds) : FindShape(values, bounds);
  return shape.masses.empty() ? FitSmooth(set, values, shape, context)
                              : FitWithMasses(set, values, shape, context);
}

}  // namespace gpserve
