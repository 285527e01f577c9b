#pragma once

#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "core/prepare/screening.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// Fits on the first set, and returns the log score of each row of the second.
using FitAndScore = absl::FunctionRef<Vector(const TrainingSet&, const TrainingSet&)>;

// The log score of each of the first rows, by a fit that has not seen it. Returns nothing if the
// time runs out, or if some fold leaves too little to fit.
std::optional<Vector> CrossValidate(const TrainingSet& set, FitAndScore fit_and_score,
                                    FitContext context);

// How much better some held-out scores are than others, on the first rows that both have.
struct Gain {
  Gain(const TrainingSet& set, const Vector& scores, const Vector& rival);

  // Each parameter that was fitted to all the rows, held-out ones too, gains about one nat in all.
  bool Exceeds(double standard_errors, double parameters = 0) const {
    return mean - (parameters / observations) > standard_errors * error;
  }

  double mean = 0;
  double error = 0;
  double observations = 0;  // Kish's effective number
};

// All the features of each column in which screening finds something, in order.
std::vector<Index> ScreenedFeatures(const TrainingSet& set, Index classes);

template <typename Fitted>
struct Choice {
  Fitted fitted;  // its report's held-out scores answer for every choice that was made
  std::vector<Index> features;
};

// Chooses between a model of all the features and one of those that screening finds. fit(set) gives
// a result with a `report`, and with Scores(other set).
template <typename Fit>
auto FitValidated(const TrainingSet& set, Index classes, const Fit& fit, FitContext context) {
  const ValidationRecipe& recipe = context.recipe.validation;
  const auto in_stage = [&](double share, const TrainingSet& on) {
    const Job::Stage stage(context.job, "fitting", share);
    return fit(on);
  };
  Choice<decltype(fit(set))> all{in_stage(recipe.refit || recipe.screen ? 0.5 : 1, set),
                                 std::vector<Index>(static_cast<size_t>(set.dimensions()))};
  std::iota(all.features.begin(), all.features.end(), 0);
  if (recipe.refit) {
    const auto on_all = [&](const TrainingSet& train, const TrainingSet& test) {
      return fit(train).Scores(test);
    };
    all.fitted.report.held_out =
        CrossValidate(set, on_all, context).value_or(all.fitted.report.held_out);
  }
  if (!recipe.screen || !context.job.CanAfford(0)) return all;

  std::vector<Index> few = ScreenedFeatures(set, classes);
  if (few.empty() || 2 * std::ssize(few) > set.dimensions()) return all;
  decltype(all) screened{in_stage(0.3, set.WithFeatures(few)), std::move(few)};
  // Screening has seen every row, so these scores are hopeful. If even they lose, folds would too.
  Vector& scores = screened.fitted.report.held_out;
  if (!Gain(set, scores, all.fitted.report.held_out).Exceeds(0)) return all;
  const auto on_few = [&](const TrainingSet& train, const TrainingSet& test) {
    const std::vector<Index> own = ScreenedFeatures(train, classes);
    return fit(train.WithFeatures(own)).Scores(test.WithFeatures(own));
  };
  const std::optional<Vector> honest = CrossValidate(set, on_few, context);
  if (!honest || !Gain(set, *honest, all.fitted.report.held_out).Exceeds(0.5)) return all;
  scores = *honest;
  return screened;
}

}  // namespace gpserve
