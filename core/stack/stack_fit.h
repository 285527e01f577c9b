#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/predict/stack.h"
#include "core/stack/learner.h"
#include "core/stack/trials.h"
#include "core/stack/validation.h"
#include "core/stack/verdict.h"
#include "core/stack/weighing.h"

namespace gpserve {

template <typename Model>
struct FittedStack {
  Stack<Model> stack;
  Report report;
  RepeatMemory memory;
};

// Fits the learners that are worth it, and weighs them on held-out rows of each kind. The first
// must be the baseline.
template <typename Model>
class StackFit {
 public:
  StackFit(Prepared& prepared, const std::vector<const Learner<Model>*>& learners,
           FitContext context)
      : prepared_(prepared), set_(prepared.set), context_(context), recipe_(context.recipe.stack) {
    for (const Learner<Model>* learner : learners) {
      if (learner->WorthFitting(set_, scores_, context)) Add(*learner);
    }
  }

  // Writes the losses into the summary, and leaves out the columns that no member uses. `cells` is
  // as for RememberRepeats.
  FittedStack<Model> Finish(const Vector& cells) && {
    Vector scores = WeighOnRowsLikeTraining();
    RepeatMemory memory = RememberRepeats(prepared_, cells, recipe_.like_training, scores);
    Verdict verdict = Verdict::Of(ScoredRows::Of(set_), scores, scores_[0], scores_[0], recipe_);
    const RowKind expected = ExpectedKind(set_.structure);
    if (set_.structure.ties_rows()) WeighOnOtherRows(expected, verdict);
    verdict.baseline_alone = WeightOf(0, expected) == 1 && memory.empty();
    verdict.Tell(/*has_predictors=*/set_.dimensions() > 0 || prepared_.classes() > 0,
                 prepared_.summary);
    // The memory knows a row by all its columns.
    if (memory.empty() && !set_.structure.ties_rows()) LeaveOutUnusedColumns();
    Report report = Describe(expected);
    return {TakeStack(), std::move(report), std::move(memory)};
  }

 private:
  struct Entry {
    const Learner<Model>* learner;
    Candidate<Model> fitted;
    bool needs_folds;
    std::array<double, kRowKinds> weights = {};

    bool answers() const { return std::ranges::max(weights) > 0; }
  };

  double& WeightOf(size_t entry, RowKind kind) {
    return entries_[entry].weights[static_cast<size_t>(kind)];
  }

  void Charge(Vector& scores, double nats) const {
    scores.array() -= nats / ScoredRows::Of(set_).Observations(scores.size());
  }

  void Add(const Learner<Model>& learner) {
    const ValidationRecipe& validation = context_.recipe.validation;
    const Engine engine = learner.engine();
    // The first GP has most of the time, unless folds or a structural model are to follow.
    const bool leads = engine == Engine::kGp && entries_.size() == 1 && !set_.structure.ties_rows();
    const double share = engine == Engine::kBaseline            ? 0.02
                         : !leads                               ? 0.25
                         : validation.refit || recipe_.screened ? 0.5
                                                                : 0.9;
    const Job::Stage stage(context_.job,
                           engine == Engine::kBaseline ? "fitting the baseline" : "fitting", share);
    entries_.push_back({&learner, learner.Fit(set_, context_), learner.NeedsFolds(validation)});
    scores_.push_back(entries_.back().fitted.report.held_out);
    if (engine != Engine::kBaseline)
      Charge(scores_.back(),
             engine == Engine::kGp ? validation.gp_optimism : validation.terms_optimism);
  }

  // Scores that have seen too much are hopeful. If even they earn no weight, folds would not
  // either, so only the others pay for folds.
  Vector WeighOnRowsLikeTraining() {
    const size_t first = recipe_.baseline_competes || entries_.size() == 1 ? 0 : 1;
    std::optional<FoldPlan> plan;
    for (;;) {
      Weighing weighing =
          Weigh(ScoredRows::Of(set_), std::span(scores_).subspan(first), recipe_.like_training);
      std::optional<size_t> doubted;
      for (size_t k = first; const double weight : weighing.weights) {
        entries_[k].weights.fill(weight);
        if (weight > 0 && entries_[k].needs_folds &&
            (!doubted || weight > entries_[*doubted].weights[0]))
          doubted = k;
        ++k;
      }
      if (!doubted) return std::move(weighing.scores);
      if (!plan) plan = PlanFolds(set_, RowKind::kLikeTraining, context_);
      Entry& entry = entries_[*doubted];
      entry.needs_folds = false;
      const auto refit = [&](const TrainingSet& train, const TrainingSet& test,
                             const InputBlock& block) {
        return std::vector{entry.learner->Fit(train, context_).Scores(test, block)};
      };
      if (const auto folded = CrossValidate(prepared_, *plan, refit, context_);
          folded && folded->complete) {
        scores_[*doubted] = folded->scores.front();
      } else {
        Charge(scores_[*doubted], context_.recipe.validation.unchecked_optimism);
      }
    }
  }

  // The entry on this engine that does best on rows like the training ones.
  std::optional<size_t> BestOn(Engine engine, bool of_all_features = false) const {
    std::optional<size_t> best;
    for (size_t k = 0; k < entries_.size(); ++k) {
      const Entry& entry = entries_[k];
      if (entry.learner->engine() != engine || (of_all_features && !entry.fitted.features.empty()))
        continue;
      if (!best || (entry.answers() != entries_[*best].answers()
                        ? entry.answers()
                        : Gain(ScoredRows::Of(set_), scores_[k], scores_[*best]).mean > 0))
        best = k;
    }
    return best;
  }

  // A GP is worth trying if it has won the rows like those that it saw, or if it may find in the
  // groups' own features what their effects stand in for. Folds of groups would let it see the
  // later times.
  std::vector<size_t> RivalsForNewGroups() const {
    std::vector<size_t> rivals = {*BestOn(Engine::kStructural)};
    if (const auto gp = BestOn(Engine::kGp);
        gp && !set_.structure.timed &&
        (set_.structure.Has(Role::kOfGroup) || entries_[*gp].weights.front() > 0.5))
      rivals.push_back(*gp);
    return rivals;
  }

  // The safest comes first: the timeless GP, unless the time is all there is. A GP of the time
  // itself comes last. Labels say too little to trust it, and if the time does not help with the
  // rows that it saw, it cannot help with later ones.
  std::vector<size_t> RivalsForLaterRows() const {
    std::vector<size_t> rivals = {*BestOn(Engine::kStructural)};
    std::optional<size_t> timeless;
    for (size_t k = 0; k < entries_.size(); ++k) {
      if (entries_[k].learner->timeless()) timeless = k;
    }
    if (timeless) rivals.insert(set_.HasOnlyTime() ? rivals.end() : rivals.begin(), *timeless);
    for (size_t k = 0; k < entries_.size() && prepared_.classes() == 0; ++k) {
      if (entries_[k].learner->engine() != Engine::kGp || k == timeless) continue;
      if (!timeless || Gain(ScoredRows::Of(set_), scores_[k], scores_[*timeless])
                           .Exceeds(recipe_.errors_beyond_chance))
        rivals.push_back(k);
    }
    return rivals;
  }

  // New groups and later rows go to the structural model. For the kind that is expected, folds say
  // how well it does, and whether GPs should share the answers.
  void WeighOnOtherRows(RowKind expected, Verdict& verdict) {
    const size_t structural = *BestOn(Engine::kStructural);
    for (size_t k = 0; k < entries_.size(); ++k)
      WeightOf(k, RowKind::kNewGroup) = WeightOf(k, RowKind::kLater) = k == structural ? 1 : 0;
    if (expected == RowKind::kLikeTraining) return;
    const std::vector<size_t> rivals =
        expected == RowKind::kLater ? RivalsForLaterRows() : RivalsForNewGroups();
    std::vector<const Learner<Model>*> learners;
    for (const size_t k : rivals) learners.push_back(entries_[k].learner);
    const std::optional<Trial> trial =
        (expected == RowKind::kLater
             ? TryOnLaterRows<Model>
             : TryOnNewGroups<Model>)(prepared_, learners, *entries_[0].learner, context_);
    if (!trial) {
      std::swap(WeightOf(structural, expected), WeightOf(rivals.front(), expected));
      return;
    }
    WeightOf(0, expected) = trial->weights.sum() == 0 ? 1 : 0;
    const Vector times = set_.OfContexts(&RowContext::time);
    for (Index r = 0; const size_t k : rivals) {
      WeightOf(k, expected) = trial->weights[r++];
      ForecastCorrection& forecast = entries_[k].fitted.model.forecast;
      forecast.widening = trial->widening;
      forecast.first_time = times.minCoeff<Eigen::PropagateNumbers>();
      forecast.last_time = times.maxCoeff<Eigen::PropagateNumbers>();
    }
    const double like_training = std::exchange(verdict, trial->verdict).loss;
    (expected == RowKind::kLater ? verdict.like_training_loss : verdict.known_group_loss) =
        like_training;
  }

  void LeaveOutUnusedColumns() {
    const auto answers = [](const Entry& entry) {
      return entry.answers() && entry.learner->engine() != Engine::kBaseline;
    };
    const auto only = std::ranges::find_if(entries_, answers);
    if (std::ranges::count_if(entries_, answers) != 1 || only->fitted.features.empty()) return;
    prepared_.KeepOnly(std::exchange(only->fitted.features, {}),
                       "held-out rows are predicted better without it");
    std::swap(entries_[1], *only);
    entries_.erase(entries_.begin() + 2, entries_.end());
  }

  // That of the first member that answers, with the others' under their names.
  Report Describe(RowKind expected) {
    const auto first = entries_.begin() + (entries_.size() > 1 ? 1 : 0);
    const auto answering = std::find_if(first, entries_.end(), std::mem_fn(&Entry::answers));
    const Entry& main = answering == entries_.end() ? *first : *answering;
    Report report = main.fitted.report;
    Vector relevance = Vector::Zero(set_.dimensions());
    for (const Entry& entry : entries_) {
      const std::string name(entry.learner->name());
      const double weight = entry.weights[static_cast<size_t>(expected)];
      Report own = entry.fitted.report;
      if (!entry.fitted.features.empty()) own.Widen(entry.fitted.features, set_.dimensions());
      report.anchors = std::max(report.anchors, own.anchors);
      if (weight > 0 && weight < 1) report.hyperparameters["weight." + name] = weight;
      if (const double widening = entry.fitted.model.forecast.widening; weight > 0 && widening != 1)
        report.hyperparameters["widening." + name] = widening;
      if (own.relevance.size() == relevance.size())
        relevance += std::max(weight, &entry == &main ? 1e-9 : 0) * own.relevance;
      if (&entry == &main || !entry.answers() || entry.learner->engine() == Engine::kBaseline)
        continue;
      own.relevance = {};
      report.Include(own, name + ".", weight);
    }
    report.relevance = std::move(relevance);
    return report;
  }

  // Classes and regressions keep a GP even if it has no weight, since only that can guide
  // experiments.
  Stack<Model> TakeStack() {
    const std::optional<size_t> guide = context_.options().task == Task::kDensity
                                            ? std::nullopt
                                            : BestOn(Engine::kGp, /*of_all_features=*/true);
    Stack<Model> stack;
    for (size_t k = 0; Entry & entry : entries_) {
      if (k == 0 || entry.answers() || k == guide)
        stack.members.push_back(
            {std::move(entry.fitted.model), entry.fitted.features, entry.weights});
      ++k;
    }
    return stack;
  }

  Prepared& prepared_;
  const TrainingSet& set_;
  FitContext context_;
  const StackRecipe& recipe_;
  std::vector<Entry> entries_;
  std::vector<Vector> scores_;  // of each, on rows like the training ones
};

}  // namespace gpserve
