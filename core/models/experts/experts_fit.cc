#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/models/experts/branches.h"
#include "core/models/experts/experts.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/prepare/screening.h"
#include "core/stack/weighing.h"

namespace gpserve {
namespace {

constexpr double kNearAWall = 0.01;    // of the spread
constexpr double kResolution = 1e-13;  // of a standardised double, with room to spare
constexpr double kLeastShare = 0.02;   // of a cluster
constexpr double kCoarseStep = 0.15;   // of a lattice, in spreads

// The place of the widest gap that leaves a cluster on each side, if it is wide beside them.
std::optional<double> FindGap(const TrainingSet& set, const Vector& values, double step,
                              const ExpertsRecipe& recipe) {
  std::vector<WeightedValue> all;
  for (Index i = 0; i < values.size(); ++i) all.push_back({values[i], set.weights[i]});
  const Sample sample(std::move(all));
  const std::vector<WeightedValue>& sorted = sample.values();
  const double fewest = std::max(recipe.fewest_rows, kLeastShare * sample.weight());
  const double gap_for_a_few = recipe.gap_for_a_few * sample.RobustScale();
  // A few stray values in it do not close a gap.
  const size_t strays = sorted.size() / 300;
  constexpr size_t kFewestValues = 4;
  double widest = 3 * step;
  size_t split = 0;
  double below = 0;
  for (size_t i = 1; i + strays + kFewestValues <= sorted.size(); ++i) {
    below += sorted[i - 1].weight;
    const double gap = sorted[i + strays].value - sorted[i - 1].value;
    const bool few = std::min(below, sample.weight() - below) < fewest;
    if (i < kFewestValues || gap <= widest || (few && gap < gap_for_a_few)) continue;
    widest = gap;
    split = i;
  }
  if (split == 0) return std::nullopt;
  const auto middle = sorted.begin() + static_cast<Index>(split);
  const double spread =
      Sample({sorted.begin(), middle}).RobustScale() + Sample({middle, sorted.end()}).RobustScale();
  return widest > recipe.least_gap * spread ? std::optional(sorted[split - 1].value + (widest / 2))
                                            : std::nullopt;
}

// Clusters of the target itself, or else of what the predictors leave of it.
std::optional<Eigen::VectorXi> FindClusters(const TrainingSet& set, const NumericTarget& target,
                                            const ExpertsRecipe& recipe) {
  const Index n = std::min(set.rows(), kSurveyedRows);
  if (const auto gap = FindGap(set, target.y.head(n), target.width, recipe))
    return (target.y.array() > *gap).cast<int>();
  if (set.dimensions() == 0) return std::nullopt;
  const Matrix y = target.y.cwiseMax(target.tame.low).cwiseMin(target.tame.high);
  const Vector residuals = Residuals(set, y, Screen(set, y).features);
  if (const auto gap = FindGap(set, residuals.head(n), target.width, recipe))
    return (residuals.array() > *gap).cast<int>();
  return std::nullopt;
}

std::optional<FittedCurves> FitClusters(const TrainingSet& set, const NumericTarget& target,
                                        const Eigen::VectorXi& labels, FitContext context,
                                        int depth) {
  std::array<std::vector<Index>, 2> rows;
  for (Index i = 0; i < set.rows(); ++i) rows[static_cast<size_t>(labels[i])].push_back(i);
  const auto is_constant = [&](const std::vector<Index>& own) {
    return set.targets(own).minCoeff() == set.targets(own).maxCoeff();
  };
  if (std::ranges::any_of(rows, is_constant)) return std::nullopt;

  FittedClassifier gate = FitGate(set, labels, context);
  Report report{.log_evidence = gate.report.log_evidence};
  report.Include(gate.report, "gate.", 1);
  std::vector<Experts::Expert> experts;
  std::array<Vector, 2> scores;
  for (size_t k = 0; k < rows.size(); ++k) {
    const Job::Stage stage(context.job, "fitting each cluster", k == 0 ? 0.5 : 1);
    const TrainingSet own = set.WithRows(rows[k]);
    TargetShape shape = target.shape;
    Standardise(Sample(own.WeightedTargets()), /*robust=*/true, shape);
    const auto [estimator, part] =
        FitWithExperts(own, shape, context.options(), context, depth + 1);
    const double scale = shape.scale / target.shape.scale;
    experts.push_back({estimator, target.shape.Standardise(shape.centre), scale});
    scores[k] = part.held_out.array() - std::log(scale);
    report.log_evidence += part.log_evidence - (std::log(scale) * own.weights.sum());
    report.Include(part, k == 0 ? "lower." : "upper.", own.weights.sum() / set.weights.sum());
  }
  report.held_out = JoinScores(gate.report.held_out, labels, {scores.data(), &scores[1]});
  return FittedCurves{std::make_shared<Experts>(std::move(gate.model), std::move(experts)),
                      std::move(report)};
}

// A few rows cannot teach a logistic GP two narrow modes that move, but they can teach two curves.
std::optional<FittedCurves> FitBranches(const TrainingSet& set, const NumericTarget& target,
                                        const Vector& rival, FitContext context, int depth) {
  const ExpertsRecipe& recipe = context.recipe.experts;
  // Two lines would fit two neighbouring values of a lattice exactly.
  if (!recipe.branches || target.width > kCoarseStep) return std::nullopt;
  const std::optional<Branches> branches = Branches::Find(set, target.y, recipe.fewest_rows);
  const ScoredRows rows = ScoredRows::Of(set);
  if (!branches || !Gain(rows, branches->scores, rival).Exceeds(0, branches->parameters))
    return std::nullopt;
  std::optional<FittedCurves> fitted = FitClusters(set, target, branches->labels, context, depth);
  // The line between the branches has seen every row.
  if (fitted)
    fitted->report.held_out.array() -= branches->parameters / 4 / rows.Observations(set.rows());
  return fitted;
}

// Their mixture, in which either may have no place.
FittedCurves Stacked(const TrainingSet& set, FittedCurves whole, FittedCurves finer,
                     const ExpertsRecipe& recipe) {
  auto [weights, scores] =
      Weigh(ScoredRows::Of(set), std::array{whole.report.held_out, finer.report.held_out},
            recipe.weighing);
  if (weights[1] == 0) return whole;
  if (weights[0] == 0) return finer;
  Report report = std::move((weights[0] > weights[1] ? whole : finer).report);
  report.held_out = std::move(scores);
  report.hyperparameters["experts.weight"] = weights[1];
  return {
      std::make_shared<Experts>(Classifier(Link::kProbit, weights, {}),
                                std::vector<Experts::Expert>{{whole.estimator}, {finer.estimator}}),
      std::move(report)};
}

// Values that crowd against a bound are spread out on the scale of their logit.
std::optional<FittedCurves> FitBetweenWalls(const TrainingSet& set, const NumericTarget& target,
                                            FitContext context, int depth) {
  const TargetShape& shape = target.shape;
  const Interval walls{shape.Standardise(shape.bounds.low), shape.Standardise(shape.bounds.high)};
  const double crowd = target.sample.Mean(
      [&](double y) { return std::min(y - walls.low, walls.high - y) < kNearAWall ? 1 : 0; });
  if (crowd < context.recipe.experts.crowd || shape.lattice.step > kNearAWall * shape.scale / 10)
    return std::nullopt;

  TrainingSet unfolded = set;
  Vector log_slopes(set.rows());  // of u in the standardised target
  const double least = std::max(kResolution, shape.lattice.step / shape.scale / 4);
  const auto log_distance = [&](double to_wall) {
    return std::isinf(to_wall) ? 0 : std::log(std::max(to_wall / shape.scale, least));
  };
  for (Index i = 0; i < set.rows(); ++i) {
    const double above = log_distance(set.targets[i] - shape.bounds.low);
    const double below = log_distance(shape.bounds.high - set.targets[i]);
    unfolded.targets[i] = above - below;
    log_slopes[i] = (std::isinf(walls.width()) ? 0 : std::log(walls.width())) - above - below;
  }
  const Interval reach{unfolded.targets.minCoeff() - 1, unfolded.targets.maxCoeff() + 1};
  if (reach.width() <= 2 || std::max(-reach.low, reach.high) > 50) return std::nullopt;

  const Job::Stage stage(context.job, "fitting the logit", 1);
  TargetShape of_u;
  Standardise(Sample(unfolded.WeightedTargets()), /*robust=*/true, of_u);
  auto [estimator, report] = FitWithExperts(unfolded, of_u, context.options(), context, depth + 1);
  log_slopes.array() -= std::log(of_u.scale);
  report.held_out += log_slopes.head(report.held_out.size());
  report.log_evidence += set.weights.dot(log_slopes);
  return FittedCurves{std::make_shared<Experts>(
                          std::nullopt, std::vector{Experts::Expert{estimator, of_u.centre,
                                                                    of_u.scale, walls, reach}}),
                      std::move(report)};
}

}  // namespace

FittedCurves FitWithExperts(const TrainingSet& set, const TargetShape& shape,
                            const FitOptions& options, FitContext outer, int depth) {
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  const FitContext context = outer.With(recipe);
  const NumericTarget target(shape, set.WeightedTargets());
  FittedCurves whole = [&] {
    const Job::Stage stage(context.job, "fitting", 0.85);
    return FitLogisticGpMixture(set, target, context);
  }();
  if (depth >= recipe.experts.most_splits || !context.job.CanAfford(0)) return whole;
  std::optional<FittedCurves> finer = FitBetweenWalls(set, target, context, depth);
  if (const auto labels = finer ? std::nullopt : FindClusters(set, target, recipe.experts))
    finer = FitClusters(set, target, *labels, context, depth);
  if (finer) whole = Stacked(set, std::move(whole), *std::move(finer), recipe.experts);
  finer =
      depth == 0 ? FitBranches(set, target, whole.report.held_out, context, depth) : std::nullopt;
  return finer ? Stacked(set, std::move(whole), *std::move(finer), recipe.experts) : whole;
}

FittedClassifier FitGate(TrainingSet set, const Eigen::VectorXi& labels, FitContext context,
                         Engine engine) {
  const Index classes = labels.maxCoeff() + 1;
  FitOptions options = context.options();
  options.link = classes == 2 ? Link::kProbit : Link::kSoftmax;
  options.inference = Inference::kEp;
  options.hyper = Hyper::kMode;
  set.targets = labels.cast<double>();
  const Job::Stage stage(context.job, "fitting the shares of the parts", 0.25);
  return FitClassifier(set, classes, options, context, engine);
}

Vector JoinScores(const Vector& of_classes, const Eigen::VectorXi& labels,
                  const std::vector<const Vector*>& within) {
  Vector scores = of_classes;
  std::vector<Index> seen(within.size());
  for (Index row = 0; row < scores.size(); ++row) {
    const auto label = static_cast<size_t>(labels[row]);
    if (within[label] == nullptr) continue;
    if (seen[label] == within[label]->size()) return scores.head(row);
    scores[row] += (*within[label])[seen[label]++];
  }
  return scores;
}

}  // namespace gpserve
