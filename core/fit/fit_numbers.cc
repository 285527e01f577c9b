#include <optional>
#include <utility>

#include "core/fit/tasks.h"
#include "core/fit/verdict.h"
#include "core/models/density/density_fit.h"
#include "core/models/density/density_model.h"
#include "core/prepare/failures.h"
#include "core/stack/validation.h"

namespace gpserve {
namespace {

TargetShape SettleShape(TrainingSet& set, FitContext context) {
  const FitOptions& options = context.options();
  TargetShape shape = ShapeOf(set, options);
  // Counts of a smooth target are not of independent observations, so folds must not part them.
  if (!options.count.empty() && shape.lattice.step == 0) set.counts.setOnes();
  // A structural model takes each observation's own residual.
  if (!set.structure.empty()) set = set.Unmerged(context.random);
  return shape;
}

Choice<FittedDensity> ChooseDensity(Prepared& prepared, FitContext context) {
  const TargetShape shape = SettleShape(prepared.set, context);
  return FitValidated(
      prepared.set, 0, [&](const TrainingSet& set) { return FitDensity(set, shape, context); },
      context);
}

Choice<FittedDensity> ChooseRegression(Prepared& prepared, FitContext context) {
  const auto fit = [&](const TrainingSet& train, const TrainingSet& test) {
    const FittedDensity fitted = FitDensity(train, ShapeOf(train, context.options()), context);
    return std::pair(fitted.report.held_out, fitted.Scores(test));
  };
  Choice<FittedDensity> choice = ChooseDensity(prepared, context);
  if (!context.job.CanAfford(0) || !LeaveOutAccidents(choice.fitted.report.held_out, fit, prepared))
    return choice;
  return ChooseDensity(prepared, context);
}

FittedDensity FitGp(Prepared& prepared, FitContext context) {
  // With a fixed length scale, a misfit may well be the kernel's.
  const bool robust =
      context.options().task == Task::kRegress && context.options().length_scale == 0;
  const Job::Stage stage(context.job, "fitting", prepared.set.structure.ties_rows() ? 0.25 : 0.9);
  auto [fitted, features] = (robust ? ChooseRegression : ChooseDensity)(prepared, context);
  prepared.KeepOnly(features, kScreenedOut);
  return std::move(fitted);
}

struct Described {
  Description description;
  FittedDensity fitted;
};

// The description that held-out rows favour, if any suits the set.
std::optional<Described> Describe(const TrainingSet& set, const TargetShape& shape,
                                  FitContext context) {
  std::optional<Described> best;
  for (const Description description : DescriptionsOf(set, shape, context.options())) {
    const Job::Stage stage(context.job, "fitting the structure", 0.25);
    FittedDensity fitted = FitStructuralDensity(set, shape, description, context);
    // Rates are not discrete, so they must be plainly better to take the place of counts.
    const double errors = set.structure.exposed ? 4 : 0;
    if (!best || Gain(set, fitted.report.held_out, best->fitted.report.held_out).Exceeds(errors))
      best = {description, std::move(fitted)};
  }
  return best;
}

void TellShape(const ConditionalDistribution& conditional, const ConditionalDistribution& served,
               FitSummary& summary) {
  summary.rounding_step = served.shape.lattice.step;
  for (Index k = 0; const double value : conditional.shape.masses)
    summary.masses.push_back({value, conditional.shares->frequencies()[k++]});
}

}  // namespace

std::shared_ptr<const Predictive> FitNumbers(Prepared& prepared, FitContext context) {
  const TrainingSet& set = prepared.set;
  const FitOptions& options = context.options();
  const bool density = options.task == Task::kDensity;
  // A regression keeps its GP for Suggest and for its draws.
  const bool with_gp =
      !set.structure.exposed && !set.structure.censored && (options.time.empty() || !density);
  FittedDensity gp = with_gp ? FitGp(prepared, context)
                             : FitBareDensity(set, SettleShape(prepared.set, context), context);
  const TargetShape shape = gp.conditional.shape;
  Verdict verdict =
      Verdict::OfGp(set, gp.report.held_out, gp.baseline_scores, context.recipe.validation);
  if (verdict.gives_way) gp.GiveWayToBaseline();

  std::optional<ConditionalDistribution> structural;
  Scope scope{false, false};
  const bool wanted = !with_gp || set.structure.ties_rows() ||
                      (prepared.method_is_open && context.recipe.validation.least_gain);
  if (auto best = wanted ? Describe(set, shape, context) : std::nullopt) {
    const auto rivals = [&](Contest::Rival rival, const TrainingSet& train,
                            const TrainingSet& test) {
      if (rival == Contest::kBaseline) return FitBareDensity(train, shape, context).Scores(test);
      if (rival == Contest::kGp) return FitDensity(train, shape, context).Scores(test);
      return FitStructuralDensity(train, shape, best->description, context).Scores(test);
    };
    scope = Contest{set, best->fitted.report, with_gp ? &gp.report : nullptr, gp.baseline_scores,
                    rivals}
                .Decide(verdict, context);
    gp.report = Together(set, gp.report, best->fitted.report, scope);
    if (scope.familiar || scope.unfamiliar) structural = std::move(best->fitted.conditional);
  }

  if (density && scope.familiar && scope.unfamiliar) gp.GiveWayToBaseline();
  ConditionalDistribution& served = scope.familiar ? *structural : gp.conditional;
  if (density && prepared.method_is_open) {
    const Job::Stage stage(context.job, "correcting the means", 0.3);
    served.CorrectMeans(set, context.job);
  }
  verdict.Tell(/*has_predictors=*/set.dimensions() > 0, prepared.summary);
  TellShape(gp.conditional, served, prepared.summary);
  return std::make_shared<DensityModel>(
      DensityModel::Parts{Conclude(gp.report, context, prepared), prepared.summary.target,
                          std::move(gp.conditional), gp.baseline, std::move(structural), scope});
}

}  // namespace gpserve
