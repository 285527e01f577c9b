#include "core/models/regression/regression.h"

#include <cmath>
#include <memory>
#include <utility>

#include "core/inference/exact.h"
#include "core/math/special.h"
#include "core/stack/pooling.h"
#include "core/train/trainer.h"
#include "core/train/tree_training.h"

namespace gpserve {

Regression::Regression(RecordReader saved, Index dimensions)
    : selection_(SelectedFeatures::Of(saved, dimensions, 1)) {
  for (const RecordReader& member : saved.Children("members")) {
    members_.push_back({member.Positive("weight"),
                        Predictor::Load(member.Child("predictor"), dimensions),
                        member.Positive("noise"), Pool::Of(member)});
    RecordReader::Require(!members_.back().pool || !selection_.blend.empty(), "pool");
    RecordReader::Require(members_.back().predictor->outputs() == 1, "weights");
  }
  RequireWholeWeight(members_);
}

double Regression::Noise() const {
  double noise = 0;
  for (const Member& member : members_) noise += member.weight * member.noise;
  return noise;
}

std::vector<MeanAndVariance> Regression::Latent(const InputBlock& block, Variance kind) const {
  std::vector<MeanAndVariance> pooled(block.rows());
  double earlier = 0;
  for (const Member& member : members_) {
    auto [values, variance] = member.predictor->At(block.x, kind);
    if (member.pool)
      member.pool->Join(selection_.blend.At(block.x), selection_.blend.InRange(block.x), values,
                        variance);
    for (size_t i = 0; i < block.rows(); ++i) {
      const double weight = member.weight / static_cast<double>(block.count(i));
      for (Index j = 0; j < block.count(i); ++j) {
        const double share = weight / (earlier + (weight * static_cast<double>(j + 1)));
        const double gap = values(block.start(i) + j, 0) - pooled[i].mean;
        pooled[i].mean += share * gap;
        pooled[i].variance = ((1 - share) * (pooled[i].variance + (share * gap * gap))) +
                             (share * variance[block.start(i) + j]);
      }
    }
    earlier += member.weight;
  }
  return pooled;
}

Densities Regression::Predict(const InputBlock& block, const TargetShape& /*shape*/) const {
  const double noise = Noise();
  Densities densities;
  for (const auto& [mean, variance] : Latent(block, Variance::kEstimated)) {
    densities.push_back(std::make_shared<Normal>(MeanAndVariance{mean, variance + noise}));
  }
  return densities;
}

Densities Regression::Draw(Features row, const RowContext& /*row_context*/, Index count,
                           const TargetShape& /*shape*/) const {
  return NormalDraws(Latent(InputBlock::Of(row), Variance::kExact).front(), Noise(), count);
}

Densities NormalDraws(MeanAndVariance function, double noise, Index count) {
  Densities densities;
  for (Index s = 0; s < count; ++s) {
    const double mean = function.mean + (NormalScore(s, count) * std::sqrt(function.variance));
    densities.push_back(std::make_shared<Normal>(MeanAndVariance{mean, noise}));
  }
  return densities;
}

FittedEstimator FitRegression(const TrainingSet& set, const NumericTarget& target,
                              FitContext context) {
  const GpRecipe& recipe = context.recipe.regression;
  GaussianLikelihood likelihood(target, set.weights, recipe.held_rows, /*robust=*/false);
  ExactInference inference(set, likelihood, context.job);
  const FittedBlend trees = FittedBlend::Grow(set, target.y, 0, context);
  Trainer trainer(set, recipe, inference, context);
  trainer.Learn(/*share=*/0.5);

  std::vector<Regression::Member> members;
  std::optional<FittedPool> pooled;
  Report report = trainer.Finish([&](double weight, Report& of_all) {
    Regression::Member& member = members.emplace_back(
        weight, ServingForm(inference.Expand(), set, likelihood.Noises(), recipe, context),
        likelihood.noise());
    Marginals held_out = inference.HeldOut();
    if (!trees.served.empty())
      pooled =
          FitPool(set, inference, trees.held_out.topRows(recipe.held_rows), context.recipe.trees);
    if (pooled) {
      member.pool = pooled->pool;
      member.noise *= pooled->pool.variance_factor;
      held_out = pooled->held_out;
      held_out.variance.array() += member.noise - likelihood.noise();
    }
    of_all.MixInScores(likelihood.At(0, held_out).value, weight);
    if (members.size() == 1)
      of_all.predictions = {held_out.mean, held_out.variance.array() + likelihood.noise()};
  });
  report.hyperparameters["noise_sd"] = std::sqrt(members.front().noise);
  if (pooled) ReportTrees(trees, pooled->tree_share, context.recipe, report);
  return {std::make_shared<Regression>(std::move(members),
                                       SelectedFeatures{.blend = pooled ? trees.served : Blend()}),
          std::move(report)};
}

}  // namespace gpserve
