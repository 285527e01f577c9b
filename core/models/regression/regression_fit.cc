#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/inference/exact.h"
#include "core/models/regression/regression.h"
#include "core/train/serving_form.h"
#include "core/train/trainer.h"

namespace gpserve {

FittedEstimator FitRegression(const TrainingSet& set, const NumericTarget& target,
                              FitContext context) {
  const GpRecipe& recipe = context.recipe.regression;
  GaussianLikelihood likelihood(target, set.weights, recipe.held_rows, /*robust=*/false);
  ExactInference inference(set, likelihood, context.job);
  Trainer trainer(set, recipe, inference, context);
  trainer.Learn(/*share=*/0.5);

  std::vector<Regression::Member> members;
  Report report = trainer.Finish([&](double weight, Report& of_all) {
    members.push_back({weight,
                       ServingForm(inference.Expand(), set, likelihood.Noises(), recipe, context),
                       likelihood.noise()});
    of_all.MixInScores(likelihood.At(0, inference.HeldOut()).value, weight);
  });
  report.hyperparameters["noise_sd"] = std::sqrt(members.front().noise);
  return {std::make_shared<Regression>(std::move(members)), std::move(report)};
}

}  // namespace gpserve
