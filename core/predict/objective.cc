#include "core/predict/objective.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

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

std::unique_ptr<Objective> Objective::Of(const LatentFunction& function, const TargetShape& shape) {
  return std::make_unique<RegressionObjective>(function, shape);
}

}  // namespace gpserve
