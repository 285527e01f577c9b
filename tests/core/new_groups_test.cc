// Stated groups, and what a fit may claim for groups that it has not seen.
#include <gmock/gmock.h>

#include <string>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Faults;
using messy::kUnchecked;
using messy::Loss;
using messy::Normal;
using messy::Observation;
using messy::Sample;
using messy::Tabulate;
using synthetic::FitY;
using synthetic::NormalLoss;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Each farm has a level of its own, and so has each of its three pens of five animals.
Sample Animals(size_t farms, uint64_t seed) {
  return Tabulate(15 * farms, seed, [&](size_t row, Random& random) -> Observation {
    const size_t farm = (1000 * seed) + (row / 15);
    const size_t pen = (3 * farm) + (row % 3);
    const double feed = random.Normal();
    const double level = (1.5 * Random(11, farm).Normal()) + Random(12, pen).Normal();
    return {
        {{"farm", "f" + std::to_string(farm)}, {"pen", "p" + std::to_string(pen)}, {"feed", feed}},
        Normal(level + feed, 0.4, random)};
  });
}

TEST(NewGroups, ACategoryNestedInThemFlattersNothing) {
  const Fitted fitted = FitY(Animals(60, 1).columns, {.group = "farm"});
  const double best = NormalLoss(std::hypot(1.5, 1, 0.4));
  EXPECT_THAT(Faults(fitted, Animals(100, 2).columns,
                     {.loss = best + 0.15, .optimism = 0.25, .coverage_error = 0.08}),
              IsEmpty());
}

TEST(NewGroups, NoiseThatIsConstantWithinEachIsSeldomTakenForASignal) {
  int warned = 0;
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    const Sample sample = Tabulate(320, seed, [&](size_t row, Random& random) -> Observation {
      Random own(seed, 1 + (row % 16));
      return {{{"clinic", "c" + std::to_string(row % 16)},
               {"beds", own.Normal()},
               {"staff", own.Normal()},
               {"rooms", own.Normal()}},
              Normal(own.Normal(), 0.25, random)};
    });
    const Fitted fitted = FitY(sample.columns, {.group = "clinic"});
    warned +=
        testing::Value(fitted.summary.warnings, Contains(HasSubstr("no better than"))) ? 1 : 0;
  }
  EXPECT_GE(warned, 6);
}

TEST(KnownGroups, EachHasItsOwnNoise) {
  // Every fifth gauge is six times as noisy as the others.
  const auto readings = [](size_t rows, uint64_t seed, size_t first, size_t step) {
    return Tabulate(rows, seed, [&](size_t row, Random& random) -> Observation {
      const size_t gauge = (first + (row * step)) % 25;
      const double load = random.Normal();
      return {{{"gauge", "g" + std::to_string(gauge)}, {"load", load}},
              Normal((3 * Random(13, gauge).Normal()) + load, gauge % 5 == 0 ? 3 : 0.5, random)};
    });
  };
  const Fitted fitted = FitY(readings(1000, 1, 0, 1).columns, {.group = "gauge"});
  for (const size_t first : {0, 1}) {
    SCOPED_TRACE(first == 0 ? "noisy" : "quiet");
    const Sample fresh = readings(1000, 2, first, 5);
    EXPECT_THAT(
        Faults(fitted, fresh.columns,
               {.loss = fresh.true_loss + 0.2, .optimism = kUnchecked, .coverage_error = 0.08}),
        IsEmpty());
  }
}

// Every town has the wards 0 to 7, so it takes both columns to name one.
Sample Households(size_t first_town, size_t towns, uint64_t seed) {
  return Tabulate(80 * towns, seed, [&](size_t row, Random& random) -> Observation {
    const size_t ward = (8 * first_town) + (row / 10);
    const double income = random.Normal();
    return {{{"town", "t" + std::to_string(ward / 8)},
             {"ward", "w" + std::to_string(ward % 8)},
             {"income", income}},
            Normal((2 * Random(14, ward).Normal()) + income, 0.5, random)};
  });
}

TEST(KnownGroups, TwoColumnsMayNameOneTogether) {
  const Fitted fitted = FitY(Households(0, 8, 1).columns, {.groups = {"ward", "town"}});
  EXPECT_EQ(fitted.summary.groups, 64);
  EXPECT_THAT(fitted.summary.group_columns, testing::UnorderedElementsAre("town", "ward"));
  const Sample known = Households(0, 8, 2);
  EXPECT_LT(Loss(fitted, known.columns), known.true_loss + 0.15);
  EXPECT_NEAR(fitted.summary.known_group_loss.value_or(0), Loss(fitted, known.columns), 0.15);
  EXPECT_THAT(Faults(fitted, Households(8, 40, 3).columns,
                     {.loss = NormalLoss(std::hypot(2, 0.5)) + 0.15,
                      .optimism = 0.25,
                      .coverage_error = 0.08}),
              IsEmpty());

  const Fitted same = FitY(Households(0, 8, 1).columns, {.group = "town", .groups = {"ward"}});
  EXPECT_EQ(Loss(same, known.columns), Loss(fitted, known.columns));
}

}  // namespace
}  // namespace gpserve
