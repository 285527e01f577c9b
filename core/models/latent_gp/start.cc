#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/models/latent_gp/state.h"
#include "core/models/logistic_gp/base_density.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/recipe/method.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

struct Pilot {
  Vector relevance;
  Vector levels;      // of each row's y in its distribution
  double log_sd = 0;  // of the normal that is as sharp as the typical row's distribution
};

Pilot RunPilot(const TrainingSet& set, const NumericTarget& target, FitContext context) {
  FitOptions options = UsualDensity(set.dimensions() > 0 ? Base::kStacked : Base::kStudent);
  options.anchors = static_cast<size_t>(context.recipe.latent.pilot_anchors);
  const Recipe recipe = ChooseRecipe(TableShape::Of(set), options);
  const auto [estimator, report] = FitLogisticGpMixture(set, target, context.With(recipe));
  // Without predictors, every row has the first one's density.
  const Features x = set.First(set.dimensions() > 0 ? set.rows() : 1);
  Densities densities = estimator->Predict(InputBlock::Of(x), target.shape);
  densities.resize(static_cast<size_t>(set.rows()), densities.front());
  Vector levels(set.rows());
  std::vector<WeightedValue> scores;
  for (Index i = 0; const auto& density : densities) {
    levels[i] = density->Cdf(target.y[i]);
    scores.push_back({density->LogDensity(target.y[i]), set.weights[i]});
    ++i;
  }
  const double typical = Sample(std::move(scores)).Quantile(0.5);
  return {report.relevance, levels, NormalLogPdf(NormalQuantile(0.75)) - typical};
}

Hyperparameters PriorAfter(const Pilot& pilot, const TrainingSet& set, const NumericTarget& target,
                           const Beliefs& beliefs) {
  Hyperparameters hyper = PriorFor(set, beliefs);
  // The data can hardly tell noise from slope in u, so the prior holds the noise near half of the
  // pilot's. Rounding hides any that is much finer than its step.
  const double least = 2 * std::log(std::max(target.width / 4, 1e-3));
  const double centre = std::max((2 * pilot.log_sd) - 1.5, least);
  hyper.SetPrior(Slot::kNoise, {centre, 0.5, least, std::max(centre, 0.0) + 2});
  hyper.Set(kSpreadSlot, 0.5);  // supple enough to follow the pilot
  return hyper;
}

// Every feature that matters at all starts with a short length. If mu could not follow the pilot
// along it, it would settle into a tangle in u instead.
void StartLengths(const TrainingSet& set, const Vector& relevance, Hyperparameters& hyper) {
  if (set.dimensions() < 2) return;
  const double bar = 0.2 / static_cast<double>(set.dimensions());
  Eigen::ArrayXd matters = (relevance / (bar * relevance.sum())).array().square() + 1e-3;
  matters /= 1 + matters;
  matters /= std::max(matters.sum(), 3.0);
  const Eigen::ArrayXd variances =
      (set.x.rowwise() - set.x.colwise().mean()).colwise().squaredNorm().cast<double>() /
      static_cast<double>(set.rows());
  const Eigen::ArrayXd log_lengths = ((variances + 1e-2) / matters).log() / 2;
  hyper.Set(Slot::kScale, log_lengths.mean());
  for (Index j = 0; j < set.dimensions(); ++j) {
    hyper.Set(Slot::kOffsets + j, log_lengths[j] - log_lengths.mean());
  }
}

}  // namespace

LatentStart StartLatent(const TrainingSet& set, const NumericTarget& target, FitContext context) {
  const LatentRecipe& recipe = context.recipe.latent;
  const Index n = recipe.gp.held_rows;
  TrainingSet head = set.FirstRows(n);
  head.weights *= std::min(static_cast<double>(recipe.most_weight) / head.weights.sum(), 1.0);
  NumericTarget head_target = target;
  head_target.y = target.y.head(n).cwiseMax(target.tame.low).cwiseMin(target.tame.high);

  Pilot pilot = RunPilot(head, head_target, context);
  // A level of 0 makes a gross outlier start as a stray.
  pilot.levels = (head_target.y.array() == target.y.head(n).array()).select(pilot.levels, 0);
  Hyperparameters hyper = PriorAfter(pilot, head, target, recipe.gp.beliefs);
  StartLengths(head, pilot.relevance, hyper);

  const Eigen::ArrayXd copies = head.weights.array().ceil().max(1);
  std::vector<Index> rows;
  std::vector<Index> first_copies;
  for (Index i = 0; i < n; ++i) {
    first_copies.push_back(std::ssize(rows));
    rows.insert(rows.end(), static_cast<size_t>(copies[i]), i);
  }

  const Placement base = FitMarginalBase(target, context.options()).fixed;
  return {{.x = head.x(rows, Eigen::seqN(0, head.dimensions())),
           .y = target.y(rows),
           .weights = Vector(head.weights.array() / copies)(rows),
           .width = target.width,
           .anchors = {},
           .grid = LatentGrid::Of(context.options().base, base.mean, base.scale, recipe.cells),
           .spectrum = recipe.gp.beliefs.spectrum},
          std::move(first_copies),
          hyper,
          pilot.levels(rows)};
}

}  // namespace gpserve
