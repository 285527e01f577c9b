#include "core/fit/verdict.h"

#include <algorithm>
#include <string>

#include "core/stack/validation.h"

namespace gpserve {
namespace {

constexpr double kLeastGain = 1e-3;
// Leave-one-out scores are honest enough from this many rows on.
constexpr double kManyRows = 1000;

}  // namespace

Verdict Verdict::Of(const TrainingSet& set, const Vector& scores, const Vector& baseline) {
  return OfGp(set, scores, baseline, {.refit = true});
}

Verdict Verdict::OfGp(const TrainingSet& set, const Vector& scores, const Vector& baseline,
                      const ValidationRecipe& recipe) {
  Gain gain(set, scores, baseline);
  gain.mean -= recipe.optimism / gain.observations;
  // Unless they are fitted anew in folds, the prior's mean and amplitude have seen the held-out
  // rows.
  const double shared_parameters = recipe.refit ? 0 : 2;
  const bool gives_way = recipe.least_gain && !gain.Exceeds(*recipe.least_gain, shared_parameters);
  const double baseline_loss = -set.Mean(baseline.head(std::min(scores.size(), baseline.size())));
  return {baseline_loss - (gives_way ? 0 : gain.mean), baseline_loss,
          !gives_way && gain.Exceeds(2, shared_parameters) && gain.mean >= kLeastGain, gives_way};
}

void Verdict::Tell(bool has_predictors, FitSummary& summary) const {
  summary.held_out_loss = loss;
  summary.baseline_loss = baseline_loss;
  summary.known_group_loss = known_group_loss;
  if (beats_chance || !has_predictors) return;
  summary.warnings.push_back(std::string(known_group_loss ? "on new groups" : "on held-out rows") +
                             " the model is no better than a baseline that ignores the predictors, "
                             "beyond what chance would give" +
                             (gives_way ? ", so it gives the baseline's answers" : ""));
}

Scope Contest::Decide(Verdict& verdict, FitContext context) const {
  const FitOptions& options = context.options();
  const bool forward = !options.time.empty();
  const double errors = context.recipe.structure.least_errors;
  Scope scope;
  if (gp != nullptr) {
    Gain gain(set, structural.held_out, verdict.gives_way ? baseline_scores : gp->held_out);
    if (!verdict.gives_way) gain.mean += context.recipe.validation.optimism / gain.observations;
    // A draw goes to a structure that was stated, and to a model of counts, which is the simpler.
    // One that was only found has to win.
    const bool favoured = !options.group.empty() || !set.structure.ties_rows();
    scope.familiar = gain.Exceeds(favoured && !verdict.gives_way ? -errors : errors);
    if (!set.structure.ties_rows()) scope.unfamiliar = scope.familiar;
  }
  const Verdict of_gp = verdict;
  if (scope.familiar) verdict = Verdict::Of(set, structural.held_out, baseline_scores);

  const bool apart = forward || set.structure.expects_new_groups();
  if (!apart && (!scope.familiar || set.structure.timed || set.counts.sum() >= kManyRows))
    return scope;
  // A GP is worth trying if it has won the rows like those that it saw. The trial must be fair:
  // only a forward one tests later times, and no feature may hold what the held-out groups' targets
  // said.
  const bool tries_gp = apart && !scope.familiar && !verdict.gives_way &&
                        (forward || !set.structure.timed) &&
                        std::ranges::count(set.structure.roles, Role::kGroupEffect) == 0;
  const auto rivals = [&](const TrainingSet& train, const TrainingSet& test) {
    Matrix scores(test.rows(), tries_gp ? kGp + 1 : kGp);
    for (Index k = 0; k < scores.cols(); ++k)
      scores.col(k) = fit_and_score(static_cast<Rival>(k), train, test);
    return scores;
  };
  const std::optional<Trial> trial = TryApart(set.Unmerged(context.random), rivals, context);
  if (!trial) return scope;
  const auto& [rows, scores] = *trial;
  // Its own scores have seen the choice of features. So where nothing ties the rows, it has to beat
  // the baseline in these folds, as a GP does in its own.
  const ValidationRecipe in_folds{.refit = true,
                                  .least_gain = context.recipe.validation.least_gain};
  if (gp != nullptr && !set.structure.ties_rows() &&
      Verdict::OfGp(rows, scores.col(kStructural), scores.col(kBaseline), in_folds).gives_way) {
    verdict = of_gp;
    return {false, false};
  }
  if (tries_gp)
    scope.unfamiliar = !Gain(rows, scores.col(kGp), scores.col(kStructural)).Exceeds(errors);
  const double familiar_loss = verdict.loss;
  verdict =
      Verdict::Of(rows, scores.col(scope.unfamiliar ? kStructural : kGp), scores.col(kBaseline));
  if (set.structure.groups > 0 && !forward) verdict.known_group_loss = familiar_loss;
  return scope;
}

Report Together(const TrainingSet& set, Report gp, Report structural, Scope scope) {
  if (!scope.familiar && !scope.unfamiliar) return gp;
  if (scope.familiar && scope.unfamiliar) {
    structural.anchors = std::max(structural.anchors, gp.anchors);
    return structural;
  }
  // A GP finds relevant whatever tells the groups apart.
  if (set.structure.groups > 0 && scope.unfamiliar) gp.relevance.setZero();
  gp.Include(structural, "structure.", set.structure.groups > 0 ? 1 : 0);
  return gp;
}

}  // namespace gpserve
