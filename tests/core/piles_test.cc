// Many equal rows that are all real, and must be believed.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Faults;

using messy::Loss;
using messy::Normal;
using messy::Observation;
using messy::Rounded;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using synthetic::FitY;
using synthetic::Must;
using synthetic::TableOf;
using testing::IsEmpty;

// Half of the pumps stood idle, so their rows are equal.
Sample Pumps(size_t rows, double idle_risk, uint64_t seed) {
  return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) -> Observation {
    if (random.Uniform() < 0.5)
      return {{{"hours", 0.0}, {"litres", 0.0}, {"peak", 0.0}}, Bernoulli(idle_risk, random)};
    return {{{"hours", Rounded(Uniform(0, 24, random), 2)},
             {"litres", Rounded(Uniform(0, 900, random), 1)},
             {"peak", Rounded(Uniform(0, 6, random), 3)}},
            Bernoulli(0.45, random)};
  });
}

TEST(Piles, OfClassesAreBelievedWhetherOrNotTheirRowsAllAgree) {
  for (const auto& [risk, tolerance] : {std::pair{0.0, 0.02}, {0.01, 0.025}, {0.85, 0.06}}) {
    SCOPED_TRACE(risk);
    const Fitted fitted = FitY(Pumps(800, risk, 1).columns);
    const Sample fresh = Pumps(2000, risk, 2);
    EXPECT_THAT(Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.04, .optimism = 0.08}),
                IsEmpty());
    const Table idle = TableOf({{"hours", {0}}, {"litres", {0}}, {"peak", {0}}});
    EXPECT_NEAR(Must(fitted.model->PredictProba(idle, {})).classes[1].probability[0], risk,
                tolerance);
  }
}

TEST(Piles, AHireThatNeverBeganHasAFareOfExactlyZero) {
  const auto hires = [](size_t rows, double cancelled, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) -> Observation {
      if (random.Uniform() < cancelled) return {{{"minutes", 0.0}}, {0}};
      const double minutes = Rounded(Uniform(1, 60, random), 2);
      return {{{"minutes", minutes}}, Normal(5 + (0.2 * minutes), 0.5, random)};
    });
  };
  const Fitted fitted = FitY(hires(450, 0.35, 1).columns);

  const DensityValues at_zero =
      Must(fitted.model->ConditionalDensity(TableOf({{"minutes", {0}}}), {.y = {0}})).at_y;
  EXPECT_TRUE(at_zero.is_mass[0]);
  EXPECT_GT(at_zero.density[0], 0.85);
  const Sample ridden = hires(1000, 0, 2);
  EXPECT_LT(Loss(fitted, ridden.columns), ridden.true_loss + 0.12);
}

TEST(Piles, AmongCensoredDurationsAreAStepInTheSurvivalCurve) {
  // Of the filters that last until the service at five years, 60% are replaced then.
  const auto filter = [](size_t /*row*/, Random& random) -> Observation {
    double life = -12 * std::log(random.Uniform());
    if (life > 5 && random.Uniform() < 0.6) life = 5;
    const double watched = Uniform(1, 14, random);
    return {{{"flow", random.Uniform()}, {"in_use", life > watched ? 1.0 : 0.0}},
            {std::min(life, watched)}};
  };
  const Fitted fitted = FitY(Tabulate(1500, 1, filter).columns, {.censored = "in_use"});
  for (const double years : {2.0, 4.95, 5.0, 9.0}) {
    const DensityAnswer answer =
        Must(fitted.model->ConditionalDensity(TableOf({{"flow", {0.5}}}), {.y = {years}}));
    EXPECT_NEAR(1 - answer.at_y.cdf[0], std::exp(-years / 12) * (years < 5 ? 1 : 0.4), 0.06)
        << years;
  }
}

}  // namespace
}  // namespace gpserve
