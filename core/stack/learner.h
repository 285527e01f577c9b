#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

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
};

// One way to fit a member. A Model has Scores(block, rows).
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
    return method_(set, engine_, context);
  }

  // Whether its own leave-one-out scores have seen too much to be believed.
  virtual bool NeedsFolds(const ValidationRecipe& recipe) const {
    return engine_ == Engine::kStructural ? recipe.refit_terms
                                          : engine_ != Engine::kBaseline && recipe.refit;
  }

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
  bool WorthFitting(const TrainingSet& /*set*/, std::span<const Vector> /*so_far*/,
                    FitContext context) const override {
    return context.recipe.stack.gp;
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
struct StructuralLearner : Learner<Model> {
  explicit StructuralLearner(typename Learner<Model>::Method fit)
      : Learner<Model>("structure", Engine::kStructural, std::move(fit)) {}
  bool WorthFitting(const TrainingSet& set, std::span<const Vector> /*so_far*/,
                    FitContext /*context*/) const override {
    return !set.structure.empty();
  }
};

}  // namespace gpserve
