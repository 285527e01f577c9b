#include "core/models/structural/structural_regression.h"

#include <cmath>

#include "core/likelihood/censored_gaussian.h"
#include "core/models/regression/regression.h"
#include "core/structure/structural_fit.h"

namespace gpserve {

std::vector<MeanAndVariance> StructuralRegression::Latent(const InputBlock& block,
                                                          Variance /*kind*/) const {
  const Marginals f = model_.At(block.x, block.row_contexts);
  std::vector<MeanAndVariance> rows;
  for (size_t row = 0; row < block.rows(); ++row) {
    std::vector<MeanAndVariance> completions;
    for (Index i = block.start(row); i < block.start(row + 1); ++i)
      completions.push_back({f.mean(i, 0), f.variance[i]});
    rows.push_back(MixtureOf(completions));
  }
  return rows;
}

Densities StructuralRegression::Predict(const InputBlock& block,
                                        const TargetShape& /*shape*/) const {
  Densities densities;
  for (const auto& [mean, variance] : Latent(block, Variance::kExact))
    densities.push_back(std::make_shared<Normal>(
        MeanAndVariance{mean, variance + NoiseAt(block.row_context(densities.size()))}));
  return densities;
}

Densities StructuralRegression::Draw(Features row, const RowContext& row_context, Index count,
                                     const TargetShape& /*shape*/) const {
  const Marginals f = model_.At(row, {&row_context, 1});
  return NormalDraws({f.mean(0, 0), f.variance[0]}, NoiseAt(row_context), count);
}

std::vector<Loading> StructuralRegression::LoadingsAt(Features row, const RowContext& row_context,
                                                      double group,
                                                      const TargetShape& /*shape*/) const {
  return model_.LoadingsAt(row, row_context, group, NoiseAt(row_context));
}

FittedEstimator FitStructuralRegression(const TrainingSet& set, const NumericTarget& target,
                                        FitContext context) {
  CensoredGaussianLikelihood likelihood(set, target.y);
  auto [model, held_out, report] = FitStructure(
      {set, likelihood, 0, [&](const Marginals& each) { likelihood.Adapt(each); }}, context);
  const Vector noises = likelihood.Noises(held_out.variance.size());
  report.hyperparameters["noise_sd"] = std::sqrt(set.Mean(noises));
  report.predictions = {held_out.mean, held_out.variance + noises};
  return {std::make_shared<StructuralRegression>(std::move(model), likelihood.noise(),
                                                 likelihood.group_noise()),
          std::move(report)};
}

}  // namespace gpserve
