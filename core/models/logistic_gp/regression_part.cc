#include "core/models/logistic_gp/regression_part.h"

#include <utility>
#include <vector>

#include "core/stack/weighing.h"

namespace gpserve {

RegressionPart::RegressionPart(const TrainingSet& set, const NumericTarget& target,
                               const OutputWarp& warp, FitContext context)
    : target_(target),
      outer_(context),
      trees_(FittedBlend::Grow(
          set, target.y.cwiseMax(target.tame.low).cwiseMin(target.tame.high).unaryExpr(warp), 0,
          context)) {
  const auto sketch = [&](const std::vector<Index>& features) {
    auto candidate = std::make_unique<Candidate>(Candidate{NarrowedSet(set, features)});
    candidate->base = std::make_unique<RegressionBaseFit>(candidate->selected.set(), target, trees_,
                                                          warp, context);
    candidate->scores = candidate->base->Sketch(/*share=*/0.2);
    return candidate;
  };
  const std::vector<Index> few = FewFeatures(set, 0, trees_, context.recipe);
  best_ = sketch(few);
  if (!few.empty() && context.job.CanAfford(0)) {
    // Each further length scale was learned with the held-out rows in view, under a wide prior.
    const double optimism = context.recipe.trees.nats_for_each_feature *
                            static_cast<double>(set.dimensions() - std::ssize(few));
    if (auto all = sketch({});
        Gain(ScoredRows::Of(set), all->scores, best_->scores).Exceeds(0, optimism))
      best_ = std::move(all);
  }
  recipe_ = ChooseRecipe(TableShape::Of(selected().set()), context.options());
}

FittedLogisticGp RegressionPart::Finish() {
  FittedBase base = std::exchange(best_->base, nullptr)->Finish(selected().whole(), outer_);
  const TrainingSet& set = base.scored_set ? *base.scored_set : selected().set();
  const double tree_share = base.tree_share;
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), outer_.options());
  LogisticGpFit fit(set, target_, std::move(base), Base::kStudent, outer_.With(recipe));
  fit.Learn(/*share=*/0.5);
  FittedLogisticGp fitted = fit.Finish();
  fitted.report.relevance.conservativeResize(selected().set().dimensions());
  selected().Widen(fitted.report);
  if (tree_share > 0) ReportTrees(trees_, tree_share, outer_.recipe, fitted.report);
  return fitted;
}

}  // namespace gpserve
