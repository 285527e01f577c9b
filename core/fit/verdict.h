#pragma once

#include <optional>
#include <vector>

#include "core/api/summary.h"
#include "core/stack/trials.h"
#include "core/structure/structural_model.h"
#include "core/train/trainer.h"

namespace gpserve {

// What held-out rows say of a model, beside a baseline that ignores the predictors.
struct Verdict {
  // Of a GP, by the scores of the first rows.
  static Verdict OfGp(const TrainingSet& set, const Vector& scores, const Vector& baseline,
                      const ValidationRecipe& recipe);
  // Of a model that is to answer whatever the verdict.
  static Verdict Of(const TrainingSet& set, const Vector& scores, const Vector& baseline);

  void Tell(bool has_predictors, FitSummary& summary) const;

  double loss = 0;
  double baseline_loss = 0;
  bool beats_chance = false;
  bool gives_way = false;  // to the baseline
  std::optional<double> known_group_loss = {};
};

// A GP and a structural model of one set, which are to share the answers between them.
struct Contest {
  enum Rival : uint8_t { kBaseline, kStructural, kGp };
  // Fits a rival to the first set, and returns the log scores of the second.
  using FitAndScoreRival = absl::FunctionRef<Vector(Rival, const TrainingSet&, const TrainingSet&)>;

  const TrainingSet& set;
  const Report& structural;
  const Report* gp;  // null if it cannot answer
  const Vector& baseline_scores;
  FitAndScoreRival fit_and_score;

  // Each kind of row goes to the model that does better on held-out rows of that kind. `verdict` is
  // the GP's, and becomes that of the two together.
  Scope Decide(Verdict& verdict, FitContext context) const;
};

// The report of two models that share the answers so.
Report Together(const TrainingSet& set, Report gp, Report structural, Scope scope);

}  // namespace gpserve
