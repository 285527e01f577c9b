#pragma once

#include <functional>

#include "core/monotone/constraints.h"
#include "core/monotone/score_fit.h"
#include "core/stack/stack_fit.h"

namespace gpserve {

// How one member of a monotone stack is made: a score that keeps the constraints, and an ordinary
// model of the free features, which takes that score as an offset.
struct MonotoneMethod {
  Constraints constraints;
  bool boosted = false;         // whether the score may have trees
  Engine engine = Engine::kGp;  // of the ordinary model
};

template <typename Model>
using MonotoneFit =
    std::function<Candidate<Model>(const TrainingSet&, const MonotoneMethod&, FitContext)>;

template <typename Model>
class MonotoneLearner final : public Learner<Model> {
 public:
  MonotoneLearner(const MonotoneFit<Model>& fit, const MonotoneMethod& how)
      : Learner<Model>(
            how.boosted ? "monotone_trees" : "monotone", how.engine,
            [=](const TrainingSet& set, Engine /*engine*/, FitContext context) {
              // A trial of new groups also fits it without any features.
              return fit(set, set.dimensions() > 0 ? how : MonotoneMethod{{}, false, how.engine},
                         context);
            }),
        boosted_(how.boosted) {}

  bool WorthFitting(const TrainingSet& /*set*/, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    return !boosted_ || (context.recipe.trees.boosting.members > 0 && context.job.CanAfford(0));
  }

 private:
  bool boosted_;
};

template <typename Model>
FittedStack<Model> FitMonotoneStack(Prepared& prepared, const Constraints& constraints,
                                    const Learner<Model>& baseline, const MonotoneFit<Model>& fit,
                                    FitContext context) {
  WarnOfContradictions(constraints, context.job, prepared);
  // Nothing may stretch an answer, remember a row, or mix curves on different knots: each of those
  // can turn an effect.
  Recipe recipe = context.recipe;
  recipe.stack.extrapolates = false;
  recipe.stack.widenings = {1};
  if (prepared.classes() == 0)
    recipe.stack.like_training.mixes = recipe.stack.new_groups.mixes = recipe.stack.later.mixes =
        false;
  const Engine engine = prepared.set.structure.ties_rows() ? Engine::kStructural : Engine::kGp;
  // Trees would blur what a GP finds in a smooth table, so held-out rows choose.
  const MonotoneLearner<Model> smooth(fit, {constraints, false, engine});
  const MonotoneLearner<Model> boosted(fit, {constraints, true, engine});
  return StackFit<Model>(prepared, {&baseline, &smooth, &boosted},
                         {recipe, context.job, context.random})
      .Finish(/*cells=*/{});
}

}  // namespace gpserve
