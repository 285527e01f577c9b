// A GP under the likelihoods of counts, successes, amounts and censored durations.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/core/messy_tables.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::FitY;
using synthetic::Must;
using synthetic::TableOf;

// Three columns, and a function of them that no sum of their curves and products comes near.
struct Ripple {
  explicit Ripple(Random& random) : a(random.Normal()), b(random.Normal()), c(random.Normal()) {}
  double height() const { return std::sin(2 * (a + b)) * std::cos(c); }

  double a;
  double b;
  double c;
};

messy::Observation Visits(size_t /*row*/, Random& random) {
  const Ripple at(random);
  const double hours = messy::Uniform(0.5, 3, random);
  return {{{"a", at.a}, {"b", at.b}, {"c", at.c}, {"size", hours}},
          messy::Poisson(hours * std::exp(1 + at.height()), random)};
}

messy::Observation Clicks(size_t /*row*/, Random& random) {
  const Ripple at(random);
  const double views = messy::Whole(3, 30, random);
  return {{{"a", at.a}, {"b", at.b}, {"c", at.c}, {"size", views}},
          messy::Binomial(static_cast<int>(views), messy::Logistic((2 * at.height()) - 1), random)};
}

messy::Observation Litres(size_t /*row*/, Random& random) {
  const Ripple at(random);
  const double hours = messy::Uniform(0.5, 3, random);
  return {{{"a", at.a}, {"b", at.b}, {"c", at.c}, {"size", hours}},
          messy::Normal(hours * (4 + at.height()), hours / 4, random)};
}

using Law = messy::Observation (*)(size_t, Random&);
constexpr std::array<Law, 3> kLaws = {Visits, Clicks, Litres};

class UnderAnExposure : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(, UnderAnExposure, testing::Range<size_t>(0, kLaws.size()));

TEST_P(UnderAnExposure, AGpFindsWhatNoAdditiveModelCanAndKeepsTheMeanProportional) {
  const Fitted fitted =
      FitY(messy::Tabulate(500, 1, kLaws[GetParam()]).columns, {.exposure = "size"});
  const messy::Sample fresh = messy::Tabulate(2000, 2, kLaws[GetParam()]);
  const double loss = messy::Loss(fitted, fresh.columns);
  EXPECT_FALSE(fitted.summary.recipe.contains("structure"));
  EXPECT_LT(loss, fresh.true_loss + 0.2);
  EXPECT_NEAR(fitted.summary.held_out_loss, loss, 0.12);

  for (const double a : {0.3, 9.0}) {
    const std::vector<double> means =
        Must(fitted.model->ConditionalDensity(TableOf({{"a", {a, a, a}},
                                                       {"b", {0, 0, 0}},
                                                       {"c", {0, 0, 0}},
                                                       {"size", {3, 12, 3e10}}}),
                                              {.moments = true}))
            .mean;
    EXPECT_NEAR(means[1] / means[0], 4, 0.01) << a;
    EXPECT_NEAR(means[2] / means[0] / 1e10, 1, 0.01) << a;
  }
}

double TotalOfMeans(const Fitted& fitted, const messy::Columns& rows) {
  const std::vector<double> means =
      Must(fitted.model->ConditionalDensity(TableOf(rows), {.moments = true})).mean;
  return std::reduce(means.begin(), means.end());
}

// Counts under an exposure, whose log rate is this multiple of a wave. The third column is idle.
messy::Sample Waves(size_t rows, uint64_t seed, double height) {
  return messy::Tabulate(rows, seed, [=](size_t /*row*/, Random& random) -> messy::Observation {
    const Ripple at(random);
    const double hours = messy::Uniform(0.5, 3, random);
    return {{{"a", at.a}, {"b", at.b}, {"idle", at.c}, {"size", hours}},
            messy::Poisson(hours * std::exp(height * std::sin(1.5 * (at.a + at.b))), random)};
  });
}

TEST(GpOfCounts, IgnoresAFarValueInAnIdleColumn) {
  const Fitted fitted = FitY(Waves(600, 1, 2).columns, {.exposure = "size"});
  ASSERT_FALSE(fitted.summary.recipe.contains("structure"));
  messy::Columns rows = Waves(200, 2, 2).columns;
  const double usual = TotalOfMeans(fitted, rows);
  std::ranges::fill(std::ranges::find(rows, "idle", &Column::name)->numbers, 999);
  EXPECT_NEAR(TotalOfMeans(fitted, rows) / usual, 1, 0.25);
}

TEST(GpOfCounts, HasFairTotalsFromFewRowsOfASteepRate) {
  const messy::Columns fresh = Waves(1500, 99, 4).columns;
  const double total = std::reduce(fresh.back().numbers.begin(), fresh.back().numbers.end());
  std::vector<double> ratios;
  for (uint64_t seed = 1; seed <= 8; ++seed)
    ratios.push_back(TotalOfMeans(FitY(Waves(100, seed, 4).columns, {.exposure = "size"}), fresh) /
                     total);
  EXPECT_THAT(ratios, testing::Each(testing::DoubleNear(1, 0.4)));
  EXPECT_NEAR(std::reduce(ratios.begin(), ratios.end()) / 8, 1, 0.15);
}

TEST(UnderCensoring, AGpFindsWhatNoAdditiveModelCan) {
  constexpr double kSd = 0.3;  // of the logarithm
  const auto lifetimes = [](size_t rows, uint64_t seed, double longest_watch) {
    std::vector<Column> columns = {{"a"}, {"b"}, {"c"}, {"alive"}, {"y"}};
    Random random(seed);
    for (size_t row = 0; row < rows; ++row) {
      const Ripple at(random);
      const double life = std::exp(at.height() + (kSd * random.Normal()));
      const double watched = longest_watch * random.Uniform();
      for (size_t k = 0; const double cell :
                         {at.a, at.b, at.c, life > watched ? 1.0 : 0.0, std::min(life, watched)})
        columns[k++].numbers.push_back(cell);
    }
    return columns;
  };
  const Fitted fitted = FitY(lifetimes(700, 1, /*longest_watch=*/3), {.censored = "alive"});
  // The logarithms have a mean of 0, so they add nothing to the entropy.
  EXPECT_LT(messy::Loss(fitted, lifetimes(3000, 2, /*longest_watch=*/1e9)),
            synthetic::NormalLoss(kSd) + 0.2);
}

}  // namespace
}  // namespace gpserve
