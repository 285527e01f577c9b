#include <utility>

#include "core/fit/tasks.h"
#include "core/fit/verdict.h"
#include "core/models/classifier/classifier.h"
#include "core/stack/validation.h"

namespace gpserve {

std::shared_ptr<const Predictive> FitClasses(Prepared& prepared, FitContext context) {
  TrainingSet& set = prepared.set;
  if (!set.structure.empty()) set = set.Unmerged(context.random);
  const auto fit = [&](const TrainingSet& on, Engine engine = Engine::kGp) {
    return FitClassifier(on, prepared.classes(), context.options(), context, engine);
  };
  auto [gp, features] = [&] {
    const Job::Stage stage(context.job, "fitting", set.structure.ties_rows() ? 0.25 : 1);
    return FitValidated(set, prepared.classes(), fit, context);
  }();
  prepared.KeepOnly(features, kScreenedOut);
  Verdict verdict =
      Verdict::OfGp(set, gp.report.held_out, gp.baseline_scores, context.recipe.validation);
  if (verdict.gives_way) gp.classifier.GiveWayToBaseline();

  if (set.structure.ties_rows()) {
    const auto rivals = [&](Contest::Rival rival, const TrainingSet& train,
                            const TrainingSet& test) {
      if (rival == Contest::kBaseline) return fit(train.Bare()).Scores(test);
      return fit(train, rival == Contest::kGp ? Engine::kGp : Engine::kStructural).Scores(test);
    };
    const FittedClassifier structural = fit(set, Engine::kStructural);
    const Scope scope =
        Contest{set, structural.report, &gp.report, gp.baseline_scores, rivals}.Decide(verdict,
                                                                                       context);
    gp.classifier.Borrow(structural.classifier, scope);
    gp.report = Together(set, gp.report, structural.report, scope);
  }

  verdict.Tell(/*has_predictors=*/true, prepared.summary);
  const Categories& labels = *prepared.target.labels;
  for (Index c = 0; const std::string& label : labels.labels())
    prepared.summary.classes.push_back({label, gp.classifier.frequencies()[c++]});
  return ClassifierModelOf(Conclude(gp.report, context, prepared), prepared.summary.target, labels,
                           std::move(gp.classifier));
}

}  // namespace gpserve
