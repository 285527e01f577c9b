#include "core/structure/structural_fit.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/math/special.h"
#include "core/prepare/random_effects.h"
#include "core/prepare/screening.h"
#include "core/structure/mixed_posterior.h"
#include "core/structure/time_parts.h"

namespace gpserve {
namespace {

constexpr Index kRowsAtOnce = 2048;

// The features that the terms may use: first any of the time, then those that screening finds.
std::vector<Index> ByPromise(const TrainingSet& set, Index classes) {
  std::vector<Index> features = set.FeaturesExcept({Role::kGroupEffect});
  Vector promise = Screen(set, ResponsesOf(set, classes)).evidence;
  for (const Index j : features) {
    const Role role = set.structure.OfFeature(j);
    if (role == Role::kTrend || role == Role::kCycle) promise[j] = INFINITY;
  }
  std::ranges::stable_sort(features, std::greater(), [&](Index j) { return promise[j]; });
  return features;
}

// Trees would know a group by its own features, and can say nothing of later times. So they see
// neither.
Boosted GrowBlindTrees(const TrainingSet& set, Index classes, FitContext context) {
  const BoostingRecipe& recipe = context.recipe.structure.boosting;
  if (recipe.members == 0) return {};
  TrainingSet blind = set;
  blind.x.setZero();
  for (const Index j : set.FeaturesExcept({Role::kTrend, Role::kOfGroup, Role::kGroupEffect}))
    blind.x.col(j) = set.x.col(j);
  Random random(context.options().seed, /*stream=*/3);
  return Boost(blind, set.targets, classes, recipe, random, context.job);
}

class StructuralFit {
 public:
  StructuralFit(const StructuralProblem& problem, const TrainingSet& set,
                std::shared_ptr<const Forest> forest, FitContext context)
      : problem_(problem),
        set_(set),
        context_(context),
        model_{std::move(forest), Terms(set, ByPromise(set, problem.classes))},
        of_series_{Matrix::Zero(set.rows(), problem.likelihood.functions()),
                   Vector::Zero(set.rows())},
        cavities_{problem.start.transpose().replicate(set.rows(), 1), Vector::Ones(set.rows())},
        lambda_(Vector::Zero(set.rows())),
        nu_(of_series_.mean) {
    if (set.structure.groups > 0) model_.effects.emplace().prior *= 0.3;
  }

  FittedStructure Fit() && {
    const StructureRecipe& recipe = context_.recipe.structure;
    MatchSites();
    if (model_.effects) {
      Propagate(recipe.sweeps / 2);
      model_.effects->slopes = FindSlopes();
      model_.effects->prior.bottomRightCorner<2, 2>().setIdentity() *=
          model_.effects->prior(0, 0) / 3;
    }
    Propagate(recipe.sweeps);
    const double series_evidence = set_.structure.timed ? FitTime() : 0;
    DropIdleTerms();
    Propagate(recipe.sweeps / 2);

    Marginals held_out = HeldOut();
    Report report = Describe();
    report.held_out = problem_.likelihood.Scores(held_out);
    report.log_evidence =
        set_.structure.timed ? series_evidence : set_.weights.dot(report.held_out);
    return {std::move(model_), std::move(held_out), std::move(report)};
  }

 private:
  Marginals HeldOut() const {
    return {cavities_.mean + of_series_.mean, cavities_.variance + of_series_.variance};
  }

  Derivatives Tilted() const {
    const Marginals held_out = HeldOut();
    Derivatives all{{}, Matrix(nu_.rows(), nu_.cols()), Vector(nu_.rows())};
    ForBlocks(context_.job, set_.rows(), kRowsAtOnce, [&](Index first, Index count) {
      const Derivatives at = problem_.likelihood.At(
          first, {held_out.mean.middleRows(first, count), held_out.variance.segment(first, count)});
      all.gradient.middleRows(first, count) = at.gradient;
      all.curvature.segment(first, count) = at.curvature.cwiseMax(1e-9);
    });
    return all;
  }

  // The sites that match a tilted distribution. Each is of one copy of its row.
  Vector LambdaFor(const Derivatives& tilted) const {
    return tilted.curvature.array() /
           (1 - (tilted.curvature.array() * cavities_.variance.array())).max(1e-9);
  }
  Matrix NuFor(const Derivatives& tilted) const {
    return (lambda_.asDiagonal() * cavities_.mean) +
           ((1 + (lambda_.array() * cavities_.variance.array())).matrix().asDiagonal() *
            tilted.gradient);
  }

  void MatchSites() {
    const Derivatives tilted = Tilted();
    lambda_ = LambdaFor(tilted);
    nu_ = NuFor(tilted);
    // Softmax's first step would be far too long for its likely classes.
    if (nu_.cols() > 1) nu_ = lambda_.asDiagonal() * cavities_.mean;
  }

  void Solve() {
    fitted_.mean = posterior_->Solve(set_.weights.asDiagonal() * nu_);
    const Vector own = set_.weights.cwiseMin(1).cwiseProduct(fitted_.variance);
    const Vector growth = (1 - (own.array() * lambda_.array())).max(1e-6).inverse();
    cavities_ = {growth.asDiagonal() * (fitted_.mean - (own.asDiagonal() * nu_)),
                 growth.cwiseProduct(fitted_.variance)};
  }

  // Classes share one precision, which understates the curvature of the likely ones, and classes
  // that nearly separate have hardly any. So their means take short steps, with momentum.
  void SettleClasses() {
    constexpr double kMomentum = 0.5;
    constexpr double kLongestMove = 3;
    const auto classes = static_cast<double>(problem_.classes);
    Matrix velocity = Matrix::Zero(nu_.rows(), nu_.cols());
    for (int step = 0; step < std::min(2 * std::sqrt(classes), 12.0); ++step) {
      velocity = (kMomentum * velocity) + (std::min(0.5, 2 / classes) * (NuFor(Tilted()) - nu_));
      velocity *= std::min(
          kLongestMove /
              posterior_->Solve(set_.weights.asDiagonal() * velocity).cwiseAbs().maxCoeff(),
          1.0);
      nu_ += velocity;
      Solve();
    }
  }

  void Propagate(int sweeps) {
    posterior_.emplace(set_, model_, context_.job);
    for (int sweep = 1;; ++sweep) {
      fitted_.variance = posterior_->Factorise(lambda_.cwiseProduct(set_.weights));
      Solve();
      if (problem_.classes > 0) SettleClasses();
      problem_.adapt(HeldOut());
      if (sweep == sweeps || (sweep > 2 && !context_.job.CanAfford(0))) return;
      posterior_->LearnVariances();
      if (problem_.classes == 0) {
        MatchSites();
        continue;
      }
      // Changing nu along with lambda leaves the mean where it is.
      const Vector change = 0.7 * (LambdaFor(Tilted()) - lambda_);
      lambda_ += change;
      nu_ += change.asDiagonal() * fitted_.mean;
    }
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
    const Vector pulls = nu_.col(0) - lambda_.cwiseProduct(fitted_.mean.col(0));
    return FeaturesWithSlopes(within, pulls, {&groups});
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
    const auto residuals = [&] {
      return Matrix((lambda_.cwiseInverse().asDiagonal() * nu_) - fitted_.mean);
    };
    // The sites of classes and of censored rows scatter less than their precisions say.
    const bool exact = problem_.classes == 0 && !set_.structure.censored;
    if (exact) {
      cavities_.mean += ShiftsIn(set_, residuals(), 1 / std::sqrt(set_.Mean(lambda_)));
      MatchSites();
    }
    const Vector times =
        Vector::NullaryExpr(set_.rows(), [&](Index i) { return set_.structure.OfRow(i).time; });
    TimeParts fitted =
        FitTimeParts(set_, {times, residuals() + of_time, lambda_, set_.weights},
                     {.periods = set_.structure.periods, .least_noise = exact ? 0.0 : 1.0},
                     /*averaged=*/!problem_.sketch, context_);
    model_.series = std::move(fitted.shared);
    model_.group_series = std::move(fitted.of_groups);
    of_series_ = std::move(fitted.held_out);
    time_signal_ = ColumnVariances(of_series_.mean).sum();
    cavities_.mean = fitted_.mean - of_time;
    cavities_.variance.setZero();
    problem_.adapt(HeldOut());
    MatchSites();
    return fitted.log_evidence;
  }

  void DropIdleTerms() {
    const Vector freedom = posterior_->DegreesOfFreedom();
    std::vector<Term> kept;
    for (Index t = 0; const Term& term : model_.terms.all()) {
      const bool idle = freedom[t++] < context_.recipe.structure.least_freedom &&
                        term.kind != Term::Kind::kConstant;
      if (!idle && !IsOfTime(term)) kept.push_back(term);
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
    if (signal > 0) report.relevance *= std::log1p(signal * set_.Mean(lambda_)) / signal;
    if (model_.effects) report.hyperparameters["group_sd"] = std::sqrt(model_.effects->prior(0, 0));
    if (model_.series)
      report.hyperparameters["forecast_widening"] = std::sqrt(model_.series->widening);
    report.recipe["structure"] = absl::StrFormat(
        "fit %d terms%s%s to %d rows", model_.terms.all().size(), model_.series ? ", a series" : "",
        model_.group_series ? ", group effects and series"
        : model_.effects    ? ", group effects"
                            : "",
        set_.rows());
    return report;
  }

  const StructuralProblem& problem_;
  const TrainingSet& set_;
  FitContext context_;
  StructuralModel model_;
  std::optional<MixedPosterior> posterior_;
  double time_signal_ = 0;

  // What the other rows say of each row's series, and of the rest of its latent values.
  Marginals of_series_;
  Marginals cavities_;
  Marginals fitted_;
  Vector lambda_;
  Matrix nu_;
};

}  // namespace

FittedStructure FitStructure(const StructuralProblem& problem, FitContext outer) {
  const Recipe recipe = ChooseRecipe(TableShape::Of(problem.set, problem.classes), outer.options());
  const FitContext context = outer.With(recipe);
  TrainingSet set = problem.set.FirstRows(recipe.structure.held_rows);

  const Boosted trees = GrowBlindTrees(set, problem.classes, context);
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
