// What experiments and joint draws make of a regression's latent function.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/predict/objective.h"
#include "core/process/correlation.h"

namespace gpserve {
namespace {

constexpr double kDrawResolution = 1e-8;

class RegressionObjective final : public Objective {
 public:
  RegressionObjective(const LatentFunction& function, TargetShape shape)
      : function_(function), shape_(std::move(shape)) {}

  std::vector<Prospect> Assess(Features x, Variance kind) const override {
    std::vector<Prospect> prospects;
    for (const auto& [mean, variance] : function_.Latent(InputBlock::Of(x), kind)) {
      prospects.push_back({mean, std::sqrt(variance), variance / function_.mode().noise});
    }
    return prospects;
  }

  Index Anchors(Features row) const override {
    return function_.mode().predictor->Explained(row).cols();
  }
  Correlation Correlate(Features x) const override {
    return Correlation::OfPosterior(*function_.mode().predictor, x);
  }

  Index functions() const override { return 1; }
  double Value(double level) const override {
    return std::clamp(shape_.Restore(level), shape_.bounds.low, shape_.bounds.high);
  }

  double Improvement(double mean, double sd, double best, double direction) const override {
    const auto beyond = [&](double height) {
      const double z = ((direction * mean) - height) / sd;
      return std::max((z * NormalCdf(z)) + std::exp(NormalLogPdf(z)), 0.0);
    };
    const double bound = direction > 0 ? shape_.bounds.high : shape_.bounds.low;
    if (std::isinf(bound)) return shape_.scale * sd * beyond(direction * best);
    // Nothing is gained past a bound. Once a run is there, what counts is the chance to match it.
    constexpr double kLeastRoom = 1e-3;
    const double most = direction * shape_.Standardise(bound);
    return shape_.scale * sd *
           std::max(beyond(std::min(direction * best, most - kLeastRoom)) - beyond(most), 0.0);
  }

  double Chance(const Prospect& prospect, Interval results) const override {
    const double sd = std::sqrt(Square(prospect.sd) + function_.mode().noise);
    // A level beyond a bound gives a result at that bound.
    const Interval& bounds = shape_.bounds;
    if (results.low > bounds.high || results.high < bounds.low) return 0;
    const auto score = [&](double y) { return (shape_.Standardise(y) - prospect.mean) / sd; };
    const double low = results.low <= bounds.low ? -HUGE_VAL : score(EdgeOf(results.low, -1));
    const double high = results.high >= bounds.high ? HUGE_VAL : score(EdgeOf(results.high, 1));
    // The lower tail keeps its digits.
    return std::max(low > 0 ? NormalCdf(-low) - NormalCdf(-high) : NormalCdf(high) - NormalCdf(low),
                    0.0);
  }

 private:
  // Where a range that reaches y, going up (1) or down (-1), ends before the results are rounded.
  double EdgeOf(double y, double outward) const {
    const Lattice& lattice = shape_.lattice;
    if (lattice.step == 0) return y;
    const double nearest = lattice.Nearest(y);
    return nearest + (outward * lattice.step * (outward * (nearest - y) > 0 ? -0.5 : 0.5));
  }

  const LatentFunction& function_;
  TargetShape shape_;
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

std::unique_ptr<Objective> Objective::Of(const LatentFunction& function, TargetShape shape) {
  return std::make_unique<RegressionObjective>(function, std::move(shape));
}

}  // namespace gpserve
