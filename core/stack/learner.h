#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "core/predict/extrapolation.h"
#include "core/predict/input_block.h"
#include "core/recipe/recipe.h"
#include "core/stack/validation.h"
#include "core/train/report.h"

namespace gpserve {

// A model that may get a place in a stack.
template <typename Model>
struct Candidate {
  Model model;
  Report report;                     // its scores are in the target's own units
  std::vector<Index> features = {};  // that it sees, unless it sees them all

  // The block has the test's rows.
  Vector Scores(const TrainingSet& test, const InputBlock& block) const {
    return model.Scores(features.empty() ? block : block.WithFeatures(features), test.targets);
  }
};

// One way to fit a member. A Model has Scores(block, targets), an Extrapolation and a
// ForecastCorrection.
template <typename Model>
class Learner {
 public:
  // How a task fits its model on an engine.
  using Method = std::function<Candidate<Model>(const TrainingSet&, Engine, FitContext)>;

  Learner(std::string_view name, Engine engine, Method method)
      : name_(name), engine_(engine), method_(std::move(method)) {}
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  std::string_view name() const { return name_; }
  Engine engine() const { return engine_; }

  // `so_far` has the held-out scores of the members before it.
  virtual bool WorthFitting(const TrainingSet& set, std::span<const Vector> so_far,
                            FitContext context) const = 0;

  virtual Candidate<Model> Fit(const TrainingSet& set, FitContext context) const {
    Candidate<Model> fitted = method_(set, engine_, context);
    if (engine_ == Engine::kGp && context.recipe.stack.extrapolates)
      fitted.model.extrapolation = Extrapolation::Of(set.x);
    return fitted;
  }

  // Whether its own leave-one-out scores have seen too much to be believed.
  virtual bool NeedsFolds(const ValidationRecipe& recipe) const {
    return engine_ == Engine::kStructural ? recipe.refit_terms
                                          : engine_ != Engine::kBaseline && recipe.refit;
  }

  // Whether it leaves out the time itself.
  virtual bool timeless() const { return false; }

 protected:
  const Method& method() const { return method_; }

 private:
  std::string_view name_;
  Engine engine_;
  Method method_;
};

// The members that suit classes and numbers alike.

template <typename Model>
struct BaselineLearner final : Learner<Model> {
  explicit BaselineLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("baseline", Engine::kBaseline, std::move(fit)) {}
  bool WorthFitting(const TrainingSet& /*set*/, std::span<const Vector> /*so_far*/,
                    FitContext /*context*/) const override {
    return true;
  }
};

template <typename Model>
struct GpLearner final : Learner<Model> {
  explicit GpLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("gp", Engine::kGp, std::move(fit)) {}
  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    const StackRecipe& recipe = context.recipe.stack;
    // It would add little to a density's series.
    if (context.options().task == Task::kDensity && !context.options().time.empty() &&
        set.HasOnlyTime())
      return false;
    // Without a feature of the time, the timeless GP is this very one.
    return recipe.gp && (!recipe.timeless || set.structure.Has(Role::kTrend));
  }
};

// A GP that knows the calendar, but not the time itself, by which it would only remember each day.
// A series of its errors gives later rows their level.
template <typename Model>
struct TimelessLearner final : Learner<Model> {
  explicit TimelessLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("timeless", Engine::kGp, std::move(fit)) {}

  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    // A series does all that can be done with one cycle.
    constexpr size_t kFeaturesOfACycle = 2;
    return context.recipe.stack.timeless &&
           (!set.HasOnlyTime() || set.FeaturesExcept({Role::kTrend}).size() > kFeaturesOfACycle);
  }

  bool timeless() const override { return true; }

  Candidate<Model> Fit(const TrainingSet& set, FitContext context) const override {
    std::vector<Index> features = set.FeaturesExcept({Role::kTrend});
    const TrainingSet timeless = set.WithFeatures(features);
    Candidate<Model> fitted = Learner<Model>::Fit(timeless, context);
    if (context.options().task != Task::kRegress) fitted.model.FollowErrors(timeless, context.job);
    if (std::ssize(features) < set.dimensions()) fitted.features = std::move(features);
    return fitted;
  }
};

// A GP of the features that screening finds, if they are few.
template <typename Model>
class ScreenedLearner final : public Learner<Model> {
 public:
  ScreenedLearner(typename Learner<Model>::Method fit, Index classes)
      : Learner<Model>("screened", Engine::kGp, std::move(fit)), classes_(classes) {}

  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    if (!context.recipe.stack.screened || !context.job.CanAfford(0)) return false;
    const Index few = std::ssize(ScreenedFeatures(set, classes_));
    return few > 0 && 2 * few <= set.dimensions();
  }

  Candidate<Model> Fit(const TrainingSet& set, FitContext context) const override {
    std::vector<Index> few = ScreenedFeatures(set, classes_);
    if (few.empty()) return this->method()(set, Engine::kBaseline, context);  // as a fold may find
    Candidate<Model> fitted = Learner<Model>::Fit(set.WithFeatures(few), context);
    fitted.features = std::move(few);
    return fitted;
  }

  bool NeedsFolds(const ValidationRecipe& /*recipe*/) const override { return true; }

 private:
  Index classes_;
};

template <typename Model>
struct LinearLearner final : Learner<Model> {
  explicit LinearLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("linear", Engine::kLinear, std::move(fit)) {}
  bool WorthFitting(const TrainingSet& /*set*/, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    return context.recipe.stack.linear && context.job.CanAfford(0);
  }
};

template <typename Model>
struct StructuralLearner final : Learner<Model> {
  explicit StructuralLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("structure", Engine::kStructural, std::move(fit)) {}
  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext /*context*/) const override {
    return !set.structure.empty();
  }
};

}  // namespace gpserve
