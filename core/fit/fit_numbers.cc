#include <deque>
#include <vector>

#include "core/fit/tasks.h"
#include "core/math/special.h"
#include "core/models/density/density_fit.h"
#include "core/models/density/density_model.h"
#include "core/models/density/monotone_density.h"
#include "core/models/regression/heavy_tailed.h"
#include "core/models/regression/regression.h"
#include "core/monotone/monotone_stack.h"
#include "core/recipe/method.h"
#include "core/stack/stack_fit.h"

namespace gpserve {
namespace {

using Numeric = ConditionalDistribution;

Learner<Numeric>::Method AsCounts(Interval bounds) {
  return [=](const TrainingSet& set, Engine engine, FitContext context) {
    return FitAsCounts(set, bounds, engine, context);
  };
}

class CountsLearner final : public Learner<Numeric> {
 public:
  explicit CountsLearner(const TargetShape& shape)
      : Learner("counts", Engine::kStructural, AsCounts(shape.bounds)), shape_(shape) {}

  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    if (!context.recipe.stack.counts || context.options().task != Task::kDensity) return false;
    // Ratings and the like vary less than any Poisson count would.
    const double mean = set.Mean(set.targets);
    return shape_.lattice.step == 1 && AreSmallCounts(set) &&
           set.Mean((set.targets.array() - mean).square()) > 0.7 * mean;
  }

 private:
  const TargetShape& shape_;
};

// What a target under an exposure may be.
struct ExposedKind {
  std::string_view name;
  bool suits;
  Learner<Numeric>::Method method;
};

class ExposedLearner final : public Learner<Numeric> {
 public:
  ExposedLearner(const ExposedKind& kind, Engine engine)
      : Learner(engine == Engine::kGp ? "gp" : kind.name, engine, kind.method),
        suits_(kind.suits) {}

  bool WorthFitting(const TrainingSet& /*set*/, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    return suits_ && (engine() != Engine::kGp || context.recipe.stack.gp);
  }

 private:
  bool suits_;
};

struct RobustLearner final : Learner<Numeric> {
  explicit RobustLearner(Engine engine) : Learner("robust", engine, FitRobustRegression) {}

  bool WorthFitting(const TrainingSet& set, std::span<const Vector> so_far,
                    FitContext context) const override {
    const bool suits =
        engine() == Engine::kStructural ? set.structure.ties_rows() : set.dimensions() > 0;
    return context.recipe.stack.heavy_tails && suits && HasOutliers(set, so_far[1]);
  }
};

TargetShape SettleShape(Prepared& prepared, FitContext context) {
  TrainingSet& set = prepared.set;
  const FitOptions& options = context.options();
  TargetShape shape = ShapeOf(set, options);
  // Counts of a smooth target are not of independent observations, so folds must not part them.
  if (!options.count.empty() && shape.lattice.step == 0) set.counts.setOnes();
  // A structural model takes each observation's own residual, and a monotone one its own place in
  // its cell.
  if (!set.structure.empty() || !options.monotone.empty()) prepared.Unmerge(context.random);
  return shape;
}

// A regression of the model's sample of the training rows, on one of the recipe's GPs.
std::optional<Numeric> FitSurrogate(const InputSpace& inputs, GpRecipe Recipe::* gp, Trees trees,
                                    Job& job) {
  const std::optional<TrainingSample>& sample = inputs.training_sample();
  const RowContextReader& contexts = inputs.row_contexts();
  if (inputs.dimensions() == 0 || !sample || !contexts.exposure.empty() ||
      !contexts.censored.empty() || sample->targets.minCoeff() == sample->targets.maxCoeff())
    return std::nullopt;
  const TrainingSet set{inputs.sample(),
                        sample->counts,
                        inputs.encoder().column_of_feature(),
                        sample->targets,
                        Vector::Ones(sample->targets.size()),
                        Vector::Zero(inputs.dimensions())};
  Recipe recipe =
      ChooseRecipe(TableShape::Of(set),
                   *ChooseMethod({.task = Task::kRegress, .trees = trees}, TableShape::Of(set)));
  recipe.regression = recipe.*gp;
  const NumericTarget target(PlainShape(set.WeightedTargets(), {-INFINITY, INFINITY}),
                             set.WeightedTargets());
  Random random(0);
  return Numeric{target.shape, std::nullopt,
                 FitRegression(set, target, {recipe, job, random}).estimator};
}

// One member answers alone, and each must plainly beat those before it.
FittedStack<Numeric> FitStackOfExposed(Prepared& prepared, const TargetShape& shape,
                                       const Learner<Numeric>& baseline, FitContext context) {
  const TrainingSet& set = prepared.set;
  const ExposedKind counts{"counts", AreWhole(set), AsCounts(shape.bounds)};
  // Rare successes are much like counts of events.
  const ExposedKind successes{
      "successes",
      AreSuccesses(set) &&
          set.Mean(set.targets) > 0.02 * set.Mean(set.OfContexts(&RowContext::exposure)),
      [&](const TrainingSet& rows, Engine engine, FitContext own) {
        return FitAsSuccesses(rows, shape.bounds, engine, own);
      }};
  const ExposedKind rates{"structure", !AreSmallCounts(set), FitAsRates};
  std::deque<ExposedLearner> learners;
  std::vector<const Learner<Numeric>*> all = {&baseline};
  for (const Engine engine : {Engine::kStructural, Engine::kGp}) {
    for (const ExposedKind* kind : {&counts, &successes, &rates})
      all.push_back(&learners.emplace_back(*kind, engine));
  }
  return StackFit<Numeric>(prepared, all, context).Finish(/*cells=*/{});
}

FittedStack<Numeric> FitStackOfNumbers(Prepared& prepared, const TargetShape& shape,
                                       const Constraints& constraints, FitContext context) {
  const TrainingSet& set = prepared.set;
  const auto fit = [&](const TrainingSet& rows, Engine engine, FitContext own) {
    return FitDensity(rows, shape, engine, own);
  };
  const BaselineLearner<Numeric> baseline(fit);
  if (!constraints.bound.empty()) {
    const auto monotone = [&](const TrainingSet& rows, const MonotoneMethod& how, FitContext own) {
      return FitMonotoneDensity(rows, shape, how, own);
    };
    return FitMonotoneStack<Numeric>(prepared, constraints, baseline, monotone, context);
  }
  if (set.structure.exposed) return FitStackOfExposed(prepared, shape, baseline, context);
  const GpLearner<Numeric> gp(fit);
  const TimelessLearner<Numeric> timeless(fit);
  const ScreenedLearner<Numeric> screened(fit, /*classes=*/0);
  const LinearLearner<Numeric> linear(fit);
  const CountsLearner counts(shape);
  const StructuralLearner<Numeric> structural(fit);
  const RobustLearner robust_gp(Engine::kGp);
  const RobustLearner robust_structure(Engine::kStructural);

  const bool density = context.options().task == Task::kDensity;
  Vector cells;
  if (density && !set.structure.censored)
    cells = set.targets.unaryExpr(
        [&](double y) { return shape.MassAt(y) < 0 ? shape.CellWidth() : 1; });
  return StackFit<Numeric>(prepared,
                           {&baseline, &gp, &timeless, &screened, &linear, &counts, &structural,
                            &robust_gp, &robust_structure},
                           context)
      .Finish(cells);
}

}  // namespace

std::optional<ConditionalDistribution> FitSurrogateOfSample(const InputSpace& inputs) {
  const Supervisor::Loan loan =
      Supervisor::Borrow(40.0 * Square(static_cast<double>(inputs.sample().rows())));
  Job job;
  return FitSurrogate(inputs, &Recipe::regression, Trees::kAuto, job);
}

std::shared_ptr<const Predictive> FitNumbers(Prepared& prepared, FitContext context) {
  const Constraints constraints = Constraints::Impose(prepared);
  const TargetShape shape = SettleShape(prepared, context);
  auto [stack, report, memory] = FitStackOfNumbers(prepared, shape, constraints, context);

  FitSummary& summary = prepared.summary;
  summary.rounding_step =
      stack.MembersFor(RowKind::kLikeTraining).front()->model.shape.lattice.step;
  for (Index k = 0; const double value : shape.masses)
    summary.masses.push_back({value, stack.baseline().shares->frequencies()[k++]});
  InputSpace inputs = Conclude(report, std::move(memory), context, prepared);
  inputs.KeepMonotone(constraints.bound);
  std::optional<Numeric> surrogate;
  if (context.options().task == Task::kDensity && constraints.bound.empty())
    surrogate = FitSurrogate(inputs, &Recipe::surrogate, Trees::kOff, context.job);
  return std::make_shared<DensityModel>(DensityModel::Parts{
      std::move(inputs), summary.target, std::move(stack), std::move(surrogate)});
}

}  // namespace gpserve
