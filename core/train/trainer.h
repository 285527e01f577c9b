#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/process/predictor.h"
#include "core/recipe/recipe.h"
#include "core/train/optimiser.h"
#include "core/train/report.h"
#include "core/train/warm_start.h"

namespace gpserve {

// Hyperparameters at the centres of these priors.
Hyperparameters PriorFor(const TrainingSet& set, const Beliefs& beliefs);

// The training loop of every GP that has an Approximation. It lays out the rows, learns the
// hyperparameters and grows the anchors as a recipe says, whatever the likelihood and its
// approximation. Its arguments must outlive it.
class Trainer {
 public:
  Trainer(const TrainingSet& set, const GpRecipe& recipe, Approximation& approximation,
          FitContext context)
      : set_(set),
        recipe_(recipe),
        approximation_(approximation),
        context_(context),
        hyper_(PriorFor(set, recipe.beliefs)),
        recalled_(context.warm_start != nullptr
                      ? context.warm_start->Recall(recipe.name, set, hyper_.values())
                      : std::nullopt) {}

  // The recipe's first phases, in this share of what is left of the job's stage.
  // After each, go_on(whether it was the last) may change the likelihood, or give up. It then
  // returns false.
  bool Learn(double share, const std::function<bool(bool)>& go_on = {}) {
    const Job::Stage stage(context_.job, "learning the kernel", share);
    return std::ranges::all_of(recipe_.phases, [&](const Phase& phase) {
      Learn(phase);
      // An update skips the early phases.
      return !go_on || layout_.rows == 0 || go_on(&phase == &recipe_.phases.back());
    });
  }
  // If the GP is only a part of its model, more work must pay in the model's held-out score.
  // `judge` gives the standing of the last fit.
  struct Standing {
    double score = 0;
    double share = 1;  // that the GP has in the model
  };
  void JudgeBy(std::function<Standing()> judge) { judge_ = std::move(judge); }
  // The rest of the recipe. Calls serve(weight, report) when the approximation is ready to serve
  // for one value of the hyperparameters: once, or for each point of a quadrature.
  Report Finish(absl::FunctionRef<void(double, Report&)> serve);

  // These are the steps, for a model that takes turns between GPs or goes on to sample.

  // Returns false if the phase was skipped.
  bool Learn(const Phase& phase);
  // Moves on from the rows of the learning to all those that are held.
  void TakeRows();
  // Fits the held rows, on a new layout or on the last.
  void Condition(Index anchors, StoppingRule stopping, bool local = false);
  void Condition(StoppingRule stopping) { approximation_.Condition(layout_, hyper_, stopping); }
  Evidence Evaluate(StoppingRule stopping) {
    return approximation_.Evaluate(layout_, hyper_, stopping);
  }
  // Ends with a fit on as many anchors as pay.
  void Grow(Index first);
  void Stream();
  double HeldOutScore() const { return set_.Mean(approximation_.HeldOutScores()); }
  Report Describe() const;

  Hyperparameters& hyper() { return hyper_; }
  const Layout& layout() const { return layout_; }

 private:
  // The nats for each row that the last fit's anchors miss, times the GP's share.
  double AtStake() const { return approximation_.MissedNats() * judge_().share; }
  // Whether a phase is worth its time, after those so far.
  bool Wants(const Phase& phase) const;
  void LayOut(Resolution resolution);
  void Ascend(const Phase& phase);
  void Resume(const Phase& phase, const WarmStart::LearnedKernel& kernel);

  void LearnByLbfgs(Refit refit, Climb climb);
  Report DescribeKernel() const;

  const TrainingSet& set_;
  const GpRecipe& recipe_;
  Approximation& approximation_;
  FitContext context_;
  Hyperparameters hyper_;
  std::optional<WarmStart::LearnedKernel> recalled_;
  Layout layout_;
  Index learned_rows_ = 0;
  double last_gain_ = 0;  // in evidence, for each row
  std::function<Standing()> judge_ = [this] { return Standing{HeldOutScore()}; };
};

// fit(size) returns a held-out score. This ends with the fit of the smallest size, from `most` down
// through `sizes`, that loses no more than is bearable.
void Shrink(Index most, const std::vector<Index>& sizes, double bearable_loss,
            absl::FunctionRef<double(Index)> fit);

// The predictor of a fitted GP. If the recipe allows, it gets an estimate of its variance that
// meets the tolerance on probes among the rows. Answers depend only on the sum of that variance and
// the `noise` of each of the first rows.
std::shared_ptr<const Predictor> ServingForm(const Expansion& expansion, const TrainingSet& set,
                                             const Vector& noise, const GpRecipe& recipe,
                                             FitContext context);

}  // namespace gpserve
