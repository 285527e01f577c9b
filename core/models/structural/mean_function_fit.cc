#include "core/models/structural/mean_function_fit.h"

#include "core/inference/expectation_propagation.h"

namespace gpserve {
namespace {

FittedMeanFunction FitGeneralisedGp(const StructuralProblem& problem, FitContext outer) {
  const Recipe recipe = ChooseRecipe(TableShape::Of(problem.set), outer.options());
  const FitContext context = outer.With(recipe);
  const TrainingSet set = problem.set.FirstRows(recipe.generalised.held_rows);
  ExpectationPropagation inference(set, problem.likelihood, problem.adapt, context.job);
  Trainer trainer(set, recipe.generalised, inference, context);
  trainer.Learn(/*share=*/0.5);

  std::shared_ptr<const Predictor> gp;
  Report report = trainer.Finish([&](double /*weight*/, Report& of_all) {
    const Vector noise = set.weights.cwiseQuotient(inference.Lambda());
    gp = ServingForm(inference.Expand(), set, noise, recipe.generalised, context);
    of_all.held_out = inference.HeldOutScores();
  });
  report.log_evidence = set.weights.dot(report.held_out);
  return {MeanFunction(MeanFunction::Gp{gp, inference.prior_mean()[0], inference.f().maxCoeff(),
                                        Extrapolation::Of(problem.set.x)}),
          inference.HeldOut(), std::move(report)};
}

}  // namespace

FittedMeanFunction FitMeanFunction(const StructuralProblem& problem, FitContext context) {
  if (problem.engine == Engine::kGp && problem.set.dimensions() > 0)
    return FitGeneralisedGp(problem, context);
  auto [model, held_out, report] = FitStructure(problem, context);
  return {MeanFunction(std::move(model)), std::move(held_out), std::move(report)};
}

}  // namespace gpserve
