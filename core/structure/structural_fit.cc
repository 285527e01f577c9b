#include "core/structure/structural_fit.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/data/sample.h"
#include "core/math/special.h"
#include "core/prepare/random_effects.h"
#include "core/prepare/screening.h"
#include "core/structure/mixed_posterior.h"
#include "core/structure/time_parts.h"

namespace gpserve {
namespace {

// What screening finds in each feature. Those of the time need no such evidence.
Vector PromiseOf(const TrainingSet& set, Index classes) {
  Vector promise = Screen(set, ResponsesOf(set, classes)).evidence;
  for (Index j = 0; j < set.dimensions(); ++j) {
    const Role role = set.structure.OfFeature(j);
    if (role == Role::kTrend || role == Role::kCycle) promise[j] = INFINITY;
  }
  return promise;
}

// The features that the terms may use, the most promising first.
std::vector<Index> ByPromise(const TrainingSet& set, const Vector& promise) {
  std::vector<Index> features = set.FeaturesExcept({Role::kGroupEffect});
  std::ranges::stable_sort(features, std::greater(), [&](Index j) { return promise[j]; });
  return features;
}

// With few rows for each, features that learned a variance each would fit the noise. So those
// without promise come to share one, as in ridge regression. Groups count once for their own.
Vector PoolingOf(const TrainingSet& set, const Vector& promise, const StructureRecipe& recipe) {
  const auto features = static_cast<double>(set.dimensions());
  const auto of_groups =
      static_cast<double>(std::ranges::count(set.structure.roles, Role::kOfGroup));
  return Vector::NullaryExpr(set.dimensions(), [&](Index j) {
    if (set.structure.OfFeature(j) == Role::kOfGroup)
      return Square(recipe.rows_for_a_variance * of_groups /
                    static_cast<double>(set.structure.groups));
    return promise[j] > 0 ? 0 : Square(recipe.rows_for_a_variance * features / set.weights.sum());
  });
}

// If the time is no feature, as when it is the order of the rows, it becomes one until the series
// takes over.
TrainingSet WithATrend(const TrainingSet& set) {
  if (!set.structure.expects_later || set.structure.Has(Role::kTrend)) return set;
  Vector times = set.OfContexts(&RowContext::time);
  times =
      times.array().isNaN().select(0, times.array() - times.minCoeff<Eigen::PropagateNumbers>());
  TrainingSet wide = set.WithOneMore(3 * times / (times.maxCoeff() + 1e-300));
  wide.structure.roles.resize(static_cast<size_t>(set.dimensions()), Role::kPlain);
  wide.structure.roles.push_back(Role::kTrend);
  return wide;
}

class StructuralFit {
 public:
  StructuralFit(const StructuralProblem& problem, const TrainingSet& set,
                std::shared_ptr<const Forest> forest, FitContext context)
      : problem_(problem),
        dimensions_(set.dimensions()),
        set_(WithATrend(set)),
        context_(context),
        promise_(PromiseOf(set_, problem.classes)),
        pooling_(PoolingOf(set_, promise_, context.recipe.structure)),
        model_{std::move(forest), Terms(set_, ByPromise(set_, promise_),
                                        /*lines_only=*/problem.engine == Engine::kLinear)},
        sites_(problem.likelihood,
               problem.classes > 0 ? Sites::Steps::kDamped : Sites::Steps::kFull, context.job) {
    sites_.offset = {Matrix::Zero(set.rows(), problem.likelihood.functions()),
                     Vector::Zero(set.rows())};
    if (set.structure.groups > 0) model_.effects.emplace().prior *= 0.3;
    sites_.Start({problem.start.transpose().replicate(set.rows(), 1), Vector::Ones(set.rows())});
  }

  Vector ResidualsOfTerms() && {
    Learn();
    return Residuals().col(0) + (fitted() - sites_.cavities().mean).col(0);
  }

  FittedStructure Fit() && {
    if (model_.effects) {
      Learn();
      model_.effects->slopes = FindSlopes();
      model_.effects->prior.bottomRightCorner<2, 2>().setIdentity() *=
          model_.effects->prior(0, 0) / 3;
    }

    // Most terms soon dwindle away, and each sweep costs their number squared.
    Learn();
    DropIdleTerms();
    Learn();

    const double series_evidence = set_.structure.timed ? FitTime() : 0;
    DropIdleTerms();
    std::erase_if(model_.terms.all(), [&](const Term& term) {
      const bool is_added = std::max(term.feature, term.partner) >= dimensions_;
      return term.kind != Term::Kind::kConstant && (is_added || IsOfTime(term));
    });
    Learn();

    Marginals held_out = HeldOut();
    Report report = Describe();
    report.held_out = problem_.likelihood.Scores(held_out);
    // The sites of censored rows are no data, so a series of them has no evidence.
    report.log_evidence = set_.structure.timed && !set_.structure.censored
                              ? series_evidence
                              : set_.weights.dot(report.held_out);
    report.relevance.conservativeResize(dimensions_);
    model_.terms.KeepFeatures(dimensions_);
    return {std::move(model_), std::move(held_out), std::move(report)};
  }

 private:
  Marginals HeldOut() const {
    Marginals held_out = sites_.HeldOut(sites_.posterior().variance, set_.clusters);
    held_out.variance += sites_.offset.variance;
    return held_out;
  }

  Matrix Residuals() const {
    return sites_.lambda().cwiseMax(1e-9).cwiseInverse().asDiagonal() * sites_.Pulls();
  }

  const Matrix& fitted() const { return sites_.posterior().mean; }

  // Each refit is one sweep, after which the likelihood adapts. The variances have a closed-form
  // step.
  void Learn() {
    const StructureRecipe& recipe = context_.recipe.structure;
    posterior_.emplace(set_, pooling_, model_, context_.job);
    const auto refit = [&] {
      sites_.Propagate(*posterior_);
      if (problem_.classes > 0) posterior_->Solve(sites_.Nu());  // it was last given a step
      problem_.adapt(HeldOut());
    };
    TakeSteps(recipe.climb, context_.job, refit, [&] {
      posterior_->LearnVariances(problem_.engine == Engine::kLinear ? recipe.weight_of_linear_prior
                                                                    : 0);
      sites_.Update();
      return true;
    });
  }

  // A group's own series says far better than a line where it is heading.
  bool MayHaveSlopes(Role role) const {
    return role != Role::kGroupEffect &&
           (role == Role::kPlain || !MayHaveGroupSeries(set_, context_.recipe.structure));
  }

  std::vector<Index> FindSlopes() const {
    // A slope is told from an intercept by how a feature varies within the group.
    TrainingSet within = set_;
    std::vector<Index> groups;
    for (const RowContext& row_context : set_.structure.row_contexts)
      groups.push_back(row_context.group);
    FloatMatrix sums = FloatMatrix::Zero(set_.structure.groups, set_.dimensions());
    Eigen::VectorXf sizes = Eigen::VectorXf::Zero(set_.structure.groups);
    for (Index i = 0; const Index group : groups)
      sums.row(group) += set_.x.row(i++), ++sizes[group];
    for (Index i = 0; const Index group : groups)
      within.x.row(i++) -= sums.row(group) / sizes[group];
    for (Index j = 0; j < set_.dimensions(); ++j) {
      if (within.x.col(j).cwiseAbs().maxCoeff() < 1e-3F ||
          !MayHaveSlopes(set_.structure.OfFeature(j)))
        within.x.col(j).setZero();
    }
    return FeaturesWithSlopes(within, sites_.Pulls().col(0), {&groups});
  }

  bool IsOfTime(const Term& term) const {
    const Role role = set_.structure.OfFeature(term.feature);
    if (term.kind == Term::Kind::kProduct) {
      const auto is_time = [](Role each) { return each == Role::kTrend || each == Role::kCycle; };
      return is_time(role) && is_time(set_.structure.OfFeature(term.partner));
    }
    return term.kind != Term::Kind::kConstant && (role == Role::kTrend || role == Role::kCycle);
  }

  // Returns the evidence of the series.
  double FitTime() {
    const Matrix of_time = posterior_->MeanOf([&](const Term& term) { return IsOfTime(term); });
    // The sites of classes and of censored rows scatter less than their precisions say.
    const bool exact = problem_.classes == 0 && !set_.structure.censored;
    if (exact) {
      Marginals shifted = sites_.cavities();
      shifted.mean += ShiftsIn(set_, Residuals(), 1 / std::sqrt(set_.Mean(sites_.lambda())));
      sites_.Start(std::move(shifted));
    }
    const Matrix values = Residuals() + of_time;
    const Matrix rest = fitted() - of_time;
    const StructureRecipe& recipe = context_.recipe.structure;
    SeriesPrior prior{.periods = set_.structure.periods, .least_noise = exact ? 0.0 : 1.0};
    prior.learning_times = std::lround(static_cast<double>(prior.learning_times) *
                                       recipe.share_of_times * (problem_.sketch ? 0.5 : 1));
    const auto fit_series = [&] {
      TimeParts parts =
          FitTimeParts(set_,
                       {set_.OfContexts(&RowContext::time), values, sites_.lambda().cwiseMax(1e-9),
                        set_.weights},
                       prior, /*averaged=*/recipe.averages_series && !problem_.sketch, context_);
      model_.series = std::move(parts.shared);
      model_.group_series = std::move(parts.of_groups);
      sites_.offset = std::move(parts.held_out);
      time_signal_ = ColumnVariances(sites_.offset.mean).sum();
      problem_.adapt({rest + sites_.offset.mean, sites_.offset.variance});
      sites_.Start({rest, Vector::Zero(set_.rows())});
      return parts.log_evidence;
    };
    const double evidence = fit_series();
    // Until the groups had series, what each does over time was taken for its noise.
    return exact && model_.group_series ? fit_series() : evidence;
  }

  void DropIdleTerms() {
    const Vector freedom = posterior_->DegreesOfFreedom();
    std::vector<Term> kept;
    for (Index t = 0; const Term& term : model_.terms.all()) {
      const bool idle = freedom[t++] < context_.recipe.structure.least_freedom;
      if (term.kind == Term::Kind::kConstant || !idle) kept.push_back(term);
    }
    model_.terms.all() = std::move(kept);
  }

  Report Describe() const {
    Report report{.relevance = Vector::Constant(set_.dimensions(), 1e-12)};
    const std::vector<Index> timeless = set_.FeaturesExcept({Role::kTrend, Role::kCycle});
    const Matrix values = model_.terms.At(set_.First(kSurveyedRows));
    for (Index k = 0; const Term& term : model_.terms.all()) {
      const double signal = ColumnVariances(values.middleCols(k, term.width) *
                                            model_.weights.middleRows(k, term.width))
                                .sum();
      k += term.width;
      if (term.kind == Term::Kind::kConstant) continue;
      report.relevance[term.feature] += signal / 2;
      report.relevance[term.kind == Term::Kind::kProduct ? term.partner : term.feature] +=
          signal / 2;
    }
    for (Index j = 0; j < set_.dimensions(); ++j) {
      if (!std::ranges::binary_search(timeless, j))
        report.relevance[j] +=
            time_signal_ / static_cast<double>(set_.dimensions() - std::ssize(timeless));
    }
    const double signal = report.relevance.sum();
    if (signal > 0) report.relevance *= std::log1p(signal * set_.Mean(sites_.lambda())) / signal;
    if (model_.effects) report.hyperparameters["group_sd"] = std::sqrt(model_.effects->prior(0, 0));
    if (model_.series)
      report.hyperparameters["forecast_widening"] = std::sqrt(model_.series->widening);
    report.recipe[problem_.engine == Engine::kLinear ? "linear" : "structure"] =
        absl::StrFormat("fit %s%s%s to %d rows",
                        model_.terms.all().size() > 1 ? "effects of the columns" : "a constant",
                        model_.series ? ", a series" : "",
                        model_.group_series ? ", group effects and series"
                        : model_.effects    ? ", group effects"
                                            : "",
                        set_.rows());
    return report;
  }

  const StructuralProblem& problem_;
  Index dimensions_;  // that the model will be asked with
  const TrainingSet set_;
  FitContext context_;
  Vector promise_;
  Vector pooling_;
  StructuralModel model_;
  std::optional<MixedPosterior> posterior_;
  double time_signal_ = 0;

  Sites sites_;  // whose offset is what the other rows say of each row's series
};

// Trees would know a group by its own features, and can say nothing of later times. So they see
// neither.
Boosted GrowBlindTrees(const TrainingSet& set, const StructuralProblem& problem,
                       FitContext context) {
  const BoostingRecipe& recipe = context.recipe.structure.boosting;
  if (recipe.members == 0 || problem.engine == Engine::kLinear || problem.sketch) return {};
  if (problem.classes == 0 && !problem.of_counts && !set.structure.expects_later) return {};
  TrainingSet blind = set.Hiding({Role::kTrend, Role::kOfGroup, Role::kGroupEffect});
  if (blind.x.isZero()) return {};
  Random random(context.options().seed, /*stream=*/3);
  if (problem.classes > 0)
    return Boost(blind, set.targets, problem.classes, recipe, random, context.job);
  const auto grow = [&](Vector targets) {
    targets.array() -= blind.Mean(targets);
    return Boost(blind, targets / (std::sqrt(blind.Mean(targets.cwiseAbs2())) + 1e-300), 0, recipe,
                 random, context.job);
  };
  // A number's trees learn what the terms leave, so that they mistake no trend for the features'
  // work.
  if (!problem.of_counts)
    return grow(StructuralFit(problem, set, nullptr, context).ResidualsOfTerms());
  // The root of a rate has an even spread, and a precision in proportion to the exposure.
  const Vector exposures = set.OfContexts(&RowContext::exposure);
  blind.weights.array() *= exposures.array() / set.Mean(exposures);
  const Vector roots = set.targets.cwiseQuotient(exposures).cwiseSqrt();
  return grow(roots.cwiseMin(Sample(set.Weighted(roots)).Quantile(0.995)));
}

}  // namespace

FittedStructure FitStructure(const StructuralProblem& problem, FitContext outer) {
  const Recipe recipe = ChooseRecipe(TableShape::Of(problem.set, problem.classes), outer.options());
  const FitContext context = outer.With(recipe);
  TrainingSet set = problem.set.FirstRows(recipe.structure.held_rows);

  const Boosted trees = GrowBlindTrees(set, problem, context);
  for (const auto scores : trees.held_out.colwise()) set = set.WithOneMore(scores);

  FittedStructure fitted = StructuralFit(problem, set, trees.forest, context).Fit();
  Vector& relevance = fitted.report.relevance;
  if (const Vector gains = trees.gains.cwiseMax(0); gains.sum() > 0)
    relevance.head(gains.size()) +=
        relevance.tail(trees.held_out.cols()).sum() / gains.sum() * gains;
  relevance.conservativeResize(problem.set.dimensions());
  return fitted;
}

}  // namespace gpserve
