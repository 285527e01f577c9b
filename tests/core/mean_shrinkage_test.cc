#include "core/models/logistic_gp/mean_shrinkage.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/math/random.h"

namespace gpserve {
namespace {

// A bump at `centre`, and a long tail above it with this height.
Curve Skewed(double centre, double tail) {
  return {{centre - 1, centre, centre + 1, centre + 6, centre + 7},
          {1e-6, 1, tail, tail, 1e-6},
          /*tails=*/false};
}

// The curves claim tails from 0.01 to 0.05. The real ones are those, or else all 0.03.
struct HeldOut {
  explicit HeldOut(bool tails_are_real) {
    Random random(1);
    for (double& y : targets) {
      const double centre = random.Normal();
      const double tail = 0.01 + (0.04 * random.Uniform());
      curves.push_back(Skewed(centre, tail));
      y = Skewed(centre, tails_are_real ? tail : 0.03).Quantile(random.Uniform());
    }
  }

  std::optional<MeanShrinkage> Fit() const {
    return MeanShrinkage::Fit(curves, targets,
                              {Vector::Ones(targets.size()), Vector::Ones(targets.size())});
  }

  std::vector<Curve> curves;
  Vector targets = Vector(5000);
};

TEST(MeanShrinkage, BringsTogetherMeansThatDifferOnlyByNoise) {
  const std::optional<MeanShrinkage> shrinkage = HeldOut(/*tails_are_real=*/false).Fit();
  ASSERT_TRUE(shrinkage);
  Curve light = Skewed(0, 0.015);
  Curve heavy = Skewed(0, 0.045);
  const double apart = heavy.Moments().mean - light.Moments().mean;
  shrinkage->Apply(light);
  shrinkage->Apply(heavy);
  EXPECT_LT(heavy.Moments().mean - light.Moments().mean, apart / 2);
}

TEST(MeanShrinkage, LeavesRealTailsAlone) { EXPECT_FALSE(HeldOut(/*tails_are_real=*/true).Fit()); }

}  // namespace
}  // namespace gpserve
