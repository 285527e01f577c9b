// Detail that is much finer than the range of a predictor or of the target.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Faults;
using messy::kUnchecked;
using messy::Logistic;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::NormalLoss;
using synthetic::Row;
using testing::IsEmpty;

void ExpectHonest(size_t rows, size_t predictors, const synthetic::Law& law, double limit,
                  const FitOptions& options = {}) {
  EXPECT_THAT(Faults(FitY(Generate(rows, predictors, law), options),
                     Generate(1500, predictors, law, 2), {.loss = limit}),
              IsEmpty());
}

double PlusNoise(double value, Random& random) { return value + (0.25 * random.Normal()); }

TEST(Detail, AColumnOverManyDecadesIsKept) {
  const auto decades = [](size_t rows, uint64_t seed) {
    Columns columns = Generate(rows, 1, synthetic::Wave, seed);
    for (double& x : columns[0].numbers) x = std::pow(10, 7 * x);
    return columns;
  };
  EXPECT_THAT(Faults(FitY(decades(400, 1)), decades(1500, 2), {.loss = NormalLoss(0.2) + 0.08}),
              IsEmpty());
}

TEST(Detail, ManyCyclesAreFollowed) {
  ExpectHonest(
      1200, 2, [](Row x, Random& random) { return PlusNoise(std::sin(110 * x[0]) + x[1], random); },
      NormalLoss(0.25) + 0.3);
  ExpectHonest(
      1500, 1,
      [](Row x, Random& random) {
        return Bernoulli(Logistic(5 * std::sin(90 * x[0])), random).value;
      },
      0.35);
}

TEST(Detail, TinyNoiseIsSeen) {
  ExpectHonest(
      400, 1, [](Row x, Random& random) { return std::sin(2 * x[0]) + (2e-5 * random.Normal()); },
      NormalLoss(2e-5) + 0.5);
}

TEST(Detail, ModesFarApartAreEachResolved) {
  const auto three = [](Row x, Random& random) {
    return (1000 * static_cast<double>(random.Below(3))) + synthetic::Wave(x, random);
  };
  ExpectHonest(700, 1, three, NormalLoss(0.2) + std::log(3) + 0.15);
  // These overlap until the slope is taken out.
  const auto sloping = [](Row x, Random& random) {
    return (5 * x[0]) + (3 * Bernoulli(0.5, random).value) + (0.03 * random.Normal());
  };
  ExpectHonest(600, 1, sloping, NormalLoss(0.03) + std::log(2) + 0.15);
}

TEST(Detail, ValuesCrowdedAtABoundAreFollowed) {
  // The entropy of u^6 is 1 - 6 + log 6.
  const auto crowded = [](Row /*x*/, Random& random) { return 5 + std::pow(random.Uniform(), 6); };
  for (const FitOptions& options :
       {FitOptions{.lower_bound = 5}, FitOptions{.lower_bound = 5, .upper_bound = 6}}) {
    // The scores have a standard deviation of 5, so the claim can be 0.25 out by chance.
    EXPECT_THAT(Faults(FitY(Generate(1500, 1, crowded), options), Generate(1500, 1, crowded, 2),
                       {.loss = std::log(6) - 5 + 0.35, .optimism = kUnchecked}),
                IsEmpty());
  }
}

TEST(Bounds, FarOnesDoNotBlurTheDirectForm) {
  ExpectHonest(300, 0, synthetic::TwoBumps, NormalLoss(0.5) + std::log(2) + 0.08,
               {.lower_bound = -1e6, .upper_bound = 1e6, .form = Form::kDirect});
}

}  // namespace
}  // namespace gpserve
