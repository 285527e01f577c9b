#include "core/models/structural/successes.h"

#include <cmath>

#include "core/likelihood/binomial.h"
#include "core/math/special.h"
#include "core/models/structural/mean_function_fit.h"

namespace gpserve {

// An exposure between two whole numbers is a mixture of them, so that the mean stays proportional.
Curve Successes::CurveOf(double exposure, MeanAndVariance log_odds,
                         const TargetShape& shape) const {
  constexpr double kMostTrials = 1e12;  // whose probabilities are not yet lost to rounding
  if (exposure > kMostTrials)
    return CurveOf(kMostTrials, log_odds, shape).Moved(0, exposure / kMostTrials, shape.support());
  const double trials = std::floor(exposure);
  const auto of = [&](double whole) {
    return BetaBinomial(whole, log_odds, correlation_).CurveOf(shape);
  };
  return trials == exposure ? of(trials)
                            : Curve::Mix(of(trials), of(trials + 1), exposure - trials);
}

Densities Successes::Predict(const InputBlock& block, const TargetShape& shape) const {
  const Marginals f = model_.At(block.x, block.row_contexts);
  Densities densities;
  for (size_t row = 0; row < block.rows(); ++row) {
    std::vector<Curve> curves;
    for (Index i = block.start(row); i < block.start(row + 1); ++i)
      curves.push_back(
          CurveOf(block.row_context(row).exposure, {f.mean(i, 0), f.variance[i]}, shape));
    densities.push_back(shape.Rounded(Curve::Average(curves)));
  }
  return densities;
}

Densities Successes::Draw(Features row, const RowContext& row_context, Index count,
                          const TargetShape& shape) const {
  const Marginals f = model_.At(row, {&row_context, 1});
  Densities densities;
  for (Index s = 0; s < count; ++s)
    densities.push_back(shape.Rounded(
        CurveOf(row_context.exposure,
                {f.mean(0, 0) + (std::sqrt(f.variance[0]) * NormalScore(s, count)), 0}, shape)));
  return densities;
}

std::vector<Loading> Successes::LoadingsAt(Features row, const RowContext& row_context,
                                           double group, const TargetShape& shape) const {
  const auto [mean, variance] = Draw(row, row_context, 1, shape).front()->Moments();
  // As for counts, but the slope of the mean in the log odds also falls as it nears the exposure.
  const double slope = shape.Restore(mean) * (1 - (shape.Restore(mean) / row_context.exposure));
  return model_.LoadingsAt(row, row_context, group,
                           std::log1p(variance * std::pow(shape.scale / slope, 2)));
}

FittedEstimator FitSuccesses(const TrainingSet& set, Engine engine, FitContext context) {
  BinomialLikelihood likelihood(set);
  auto [model, held_out, report] =
      FitMeanFunction({.set = set,
                       .likelihood = likelihood,
                       .adapt = [&](const Marginals& each) { likelihood.Adapt(each); },
                       .start = Vector::Constant(1, likelihood.log_odds()),
                       .engine = engine,
                       .of_counts = true},
                      context);
  report.hyperparameters["correlation_of_trials"] = likelihood.correlation();
  return {std::make_shared<Successes>(std::move(model), likelihood.correlation()),
          std::move(report)};
}

}  // namespace gpserve
