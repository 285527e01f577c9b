#include "core/fit/tasks.h"
#include "core/models/classifier/classifier.h"
#include "core/stack/stack_fit.h"

namespace gpserve {

std::shared_ptr<const Predictive> FitClasses(Prepared& prepared, FitContext context) {
  if (!prepared.set.structure.empty()) prepared.Unmerge(context.random);
  const auto fit = [&](const TrainingSet& set, Engine engine, FitContext own) {
    return FitClassifier(set, prepared.classes(), own.options(), own, engine);
  };
  const BaselineLearner<Classifier> baseline(fit);
  const GpLearner<Classifier> gp(fit);
  const TimelessLearner<Classifier> timeless(fit);
  const ScreenedLearner<Classifier> screened(fit, prepared.classes());
  const LinearLearner<Classifier> linear(fit);
  const StructuralLearner<Classifier> structural(fit);
  auto [stack, report, memory] =
      StackFit<Classifier>(prepared, {&baseline, &gp, &timeless, &screened, &linear, &structural},
                           context)
          .Finish(/*cells=*/Vector::Ones(prepared.set.rows()));

  const Categories& labels = *prepared.target.labels;
  for (Index c = 0; const std::string& label : labels.labels())
    prepared.summary.classes.push_back({label, stack.baseline().frequencies()[c++]});
  return ClassifierModelOf(Conclude(report, std::move(memory), context, prepared),
                           prepared.summary.target, labels, std::move(stack));
}

}  // namespace gpserve
