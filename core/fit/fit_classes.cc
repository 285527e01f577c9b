#include "core/fit/tasks.h"
#include "core/models/classifier/classifier.h"
#include "core/models/classifier/monotone_classifier.h"
#include "core/monotone/monotone_stack.h"
#include "core/stack/stack_fit.h"

namespace gpserve {
namespace {

FittedStack<Classifier> FitStackOfClasses(Prepared& prepared, const Constraints& constraints,
                                          FitContext context) {
  const auto fit = [&](const TrainingSet& set, Engine engine, FitContext own) {
    return FitClassifier(set, prepared.classes(), own.options(), own, engine);
  };
  const BaselineLearner<Classifier> baseline(fit);
  if (!constraints.bound.empty()) {
    if (prepared.classes() == 2) prepared.summary.options.link = Link::kLogit;
    const auto monotone = [&](const TrainingSet& set, const MonotoneMethod& how, FitContext own) {
      const auto fit_others = [&](const TrainingSet& others, Index classes) {
        return FitOnFeatures(others, classes, how.constraints.free, how.engine, own);
      };
      return FitMonotoneClassifier(set, prepared.classes(), constraints.label, how, fit_others,
                                   own);
    };
    return FitMonotoneStack<Classifier>(prepared, constraints, baseline, monotone, context);
  }
  const GpLearner<Classifier> gp(fit);
  const TimelessLearner<Classifier> timeless(fit);
  const ScreenedLearner<Classifier> screened(fit, prepared.classes());
  const LinearLearner<Classifier> linear(fit);
  const StructuralLearner<Classifier> structural(fit);
  return StackFit<Classifier>(prepared,
                              {&baseline, &gp, &timeless, &screened, &linear, &structural}, context)
      .Finish(/*cells=*/Vector::Ones(prepared.set.rows()));
}

}  // namespace

std::shared_ptr<const Predictive> FitClasses(Prepared& prepared, FitContext context) {
  const Constraints constraints = Constraints::Impose(prepared);
  if (!prepared.set.structure.empty()) prepared.Unmerge(context.random);
  auto [stack, report, memory] = FitStackOfClasses(prepared, constraints, context);

  const Categories& labels = *prepared.target.labels;
  for (Index c = 0; const std::string& label : labels.labels())
    prepared.summary.classes.push_back({label, stack.baseline().frequencies()[c++]});
  InputSpace inputs = Conclude(report, std::move(memory), context, prepared);
  inputs.KeepMonotone(constraints.bound);
  return ClassifierModelOf(std::move(inputs), prepared.summary.target, labels, std::move(stack));
}

}  // namespace gpserve
