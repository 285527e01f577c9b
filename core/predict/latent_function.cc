// What experiments and joint draws make of a regression's latent function.

#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/predict/objective.h"
#include "core/process/correlation.h"

namespace gpserve {
namespace {

constexpr double kDrawResolution = 1e-8;

class RegressionObjective final : public Objective {
 public:
  RegressionObjective(const LatentFunction& function, const TargetShape& shape)
      : function_(function), shape_(shape) {}

  std::vector<Prospect> Assess(Features x) const override {
    std::vector<Prospect> prospects;
    for (const auto& [mean, variance] : function_.Latent(InputBlock::Of(x), Variance::kExact)) {
      prospects.push_back({mean, std::sqrt(variance), variance / function_.mode().noise});
    }
    return prospects;
  }

  Correlation Correlate(Features x) const override {
    return Correlation::OfPosterior(*function_.mode().predictor, x);
  }

  Index functions() const override { return 1; }
  double Value(double level) const override { return shape_.Restore(level); }

  double Improvement(double mean, double sd, double best, double direction) const override {
    const double z = direction * (mean - best) / sd;
    return shape_.scale * sd * std::max((z * NormalCdf(z)) + std::exp(NormalLogPdf(z)), 0.0);
  }

 private:
  const LatentFunction& function_;
  const TargetShape& shape_;
};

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
      correlation.Draw(static_cast<Index>(query.function_draws), kDrawResolution, random);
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

std::unique_ptr<Objective> Objective::Of(const LatentFunction& function, const TargetShape& shape) {
  return std::make_unique<RegressionObjective>(function, shape);
}

}  // namespace gpserve
