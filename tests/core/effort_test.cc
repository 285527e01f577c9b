// The dial of effort, and the members that run only where they may gain.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/core/learned.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Faults;
using messy::Loss;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Row;
using testing::IsEmpty;

// Three stripes, which lie along no column.
double Oblique(Row x, Random& /*random*/) {
  const double along = std::accumulate(x.begin(), x.end(), 0.0);
  return std::abs(along) < 1.2 ? 0 : along < 0 ? 1 : 2;
}

bool Has(const Fitted& fitted, std::string_view key) {
  return std::ranges::any_of(fitted.summary.hyperparameters,
                             [&](const auto& entry) { return entry.first.ends_with(key); });
}

TEST(Effort, NamingTheDefaultChangesNothing) {
  const messy::Columns columns = Generate(300, 3, synthetic::TwoClasses);
  EXPECT_TRUE(Learned(FitY(columns, {.effort = Effort::kDefault})) == Learned(FitY(columns)));
}

TEST(Effort, EachLevelIsHonestAndNearTheTruth) {
  for (const Effort effort : {Effort::kLow, Effort::kHigh}) {
    EXPECT_THAT(
        Faults(FitY(Generate(1200, 3, synthetic::Wave), {.effort = effort}),
               Generate(2000, 3, synthetic::Wave, 2), {.loss = synthetic::NormalLoss(0.2) + 0.05}),
        IsEmpty());
  }
}

TEST(Effort, LowKeepsFewerAnchors) {
  const messy::Columns columns = Generate(2000, 3, synthetic::TwoClasses);
  EXPECT_LT(FitY(columns, {.effort = Effort::kLow}).summary.options.anchors,
            FitY(columns).summary.options.anchors);
}

TEST(Effort, AnchorsGrowOnlyWhereTheNoiseLeavesThemSomethingToFind) {
  const auto anchors_with = [](double noise) {
    const auto law = [=](synthetic::Row x, Random& random) {
      return std::sin((4 * x[0] * x[1]) + (3 * x[2] * x[3]) + (2 * x[4])) +
             (noise * random.Normal());
    };
    return synthetic::FitY(synthetic::Generate(2500, 5, law)).summary.options.anchors;
  };
  EXPECT_LT(anchors_with(2), 600);
  EXPECT_GT(anchors_with(0.02), 1000);
}

TEST(Projection, FindsADirectionThatIsNoColumn) {
  const messy::Columns columns = Generate(600, 12, Oblique);
  const messy::Columns fresh = Generate(3000, 12, Oblique, 2);
  const Fitted usual = FitY(columns, {.task = Task::kClassify});
  const Fitted projected = FitY(columns, {.task = Task::kClassify, .effort = Effort::kHigh});
  EXPECT_TRUE(Has(projected, "projection.weight"));
  EXPECT_THAT(Faults(projected, fresh, {.loss = 0.9 * Loss(usual, fresh)}), IsEmpty());
}

TEST(Projection, IsNotTriedWhereTheNoiseIsHigh) {
  EXPECT_FALSE(Has(FitY(Generate(600, 4, synthetic::TwoClasses)), "projection.weight"));
}

}  // namespace
}  // namespace gpserve
