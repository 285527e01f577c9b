#include "core/predict/function_draws.h"

#include <cmath>

#include "core/data/errors.h"
#include "core/process/correlation.h"

namespace gpserve {
namespace {

constexpr double kResolution = 1e-8;

}  // namespace

absl::StatusOr<std::vector<std::vector<double>>> DrawFunctions(const LatentFunction& function,
                                                               const InputSpace& inputs,
                                                               const TargetShape& shape,
                                                               const Table& rows, size_t count,
                                                               const DensityQuery& query) {
  GPSERVE_ASSIGN_OR_RETURN(FloatMatrix x, inputs.Encode(rows, query.first_row));
  if (x.cols() == 0) x.resize(static_cast<Index>(count), 0);
  const Predictor& mode = *function.mode().predictor;

  Vector mean = Vector::Zero(x.rows());
  Vector sd(x.rows());
  const auto describe = [&](const InputBlock& block) {
    for (auto i = static_cast<Index>(block.first);
         const MeanAndVariance& at : function.Latent(block, Variance::kExact)) {
      if (!query.from_prior) mean[i] = at.mean;
      sd[i] = std::sqrt(query.from_prior ? mode.covariance().PriorVariance(SpanOf(x.row(i)))
                                         : at.variance);
      ++i;
    }
  };
  GPSERVE_RETURN_IF_ERROR(inputs.ForEachBlock(rows, count, query.first_row, describe).status());

  const Correlation correlation = query.from_prior ? Correlation::OfPrior(mode.covariance(), x)
                                                   : Correlation::OfPosterior(mode, x);
  // The samples of row i use stream i.
  Random random(query.seed, /*stream=*/UINT64_MAX);
  const Matrix standard =
      correlation.Draw(static_cast<Index>(query.function_draws), kResolution, random);
  std::vector<std::vector<double>> draws(query.function_draws, std::vector<double>(count));
  for (Index s = 0; std::vector<double> & draw : draws) {
    for (Index i = 0; double& value : draw) {
      value = shape.Restore(mean[i] + (sd[i] * standard(s, i)));
      ++i;
    }
    ++s;
  }
  return draws;
}

}  // namespace gpserve
