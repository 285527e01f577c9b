// A stated time, and what a fit may claim for later rows.
#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Faults;
using messy::Normal;
using messy::Observation;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using messy::Whole;
using synthetic::FitY;
using synthetic::NormalLoss;
using testing::IsEmpty;

TEST(LaterRows, ProductsThatComeAndGoFlatterNothing) {
  // Six titles are on sale for four days, and are then replaced.
  const auto sales = [](size_t rows, size_t first_day, size_t lives, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t row, Random& random) -> Observation {
      const size_t day = first_day + (row * 4 * lives / rows);
      // Each later row is of a title of its own, so that no few titles decide the score.
      const size_t title = first_day == 0 ? (6 * (day / 4)) + (row % 6) : 1000 + row;
      const double discount = random.Normal();
      return {{{"day", static_cast<double>(day)},
               {"title", "t" + std::to_string(title)},
               {"discount", discount}},
              Normal(Random(15, title).Normal() + (0.7 * discount), 0.25, random)};
    });
  };
  const Fitted fitted = FitY(sales(1200, 0, 50, 1).columns, {.time = "day"});
  EXPECT_THAT(
      Faults(
          fitted, sales(1000, 200, 5, 2).columns,
          {.loss = NormalLoss(std::hypot(1, 0.25)) + 0.2, .optimism = 0.25, .coverage_error = 0.1}),
      IsEmpty());
}

TEST(LaterRows, FewDistinctTimesCostNoRealPredictor) {
  const auto seasons = [](size_t rows, int first, int last, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) {
      Observation plot{{{"season", Whole(first, last, random)}}, {}};
      double log_rate = 0.5;
      for (int j = 0; j < 7; ++j) {
        const double x = random.Normal();
        plot.cells.push_back({"x" + std::to_string(j), x});
        log_rate += (j % 2 == 0 ? 0.35 : -0.35) * x;
      }
      const double hectares = Uniform(0.5, 3, random);
      plot.cells.push_back({"hectares", hectares});
      plot.y = messy::Poisson(hectares * std::exp(log_rate), random);
      return plot;
    });
  };
  const Sample later = seasons(600, 2018, 2018, 9);
  for (const uint64_t seed : {1, 2, 3}) {
    SCOPED_TRACE(seed);
    const Fitted fitted = FitY(seasons(900, 2015, 2017, seed).columns,
                               {.seed = seed, .time = "season", .exposure = "hectares"});
    EXPECT_THAT(Faults(fitted, later.columns, {.loss = later.true_loss + 0.07, .optimism = 0.2}),
                IsEmpty());
  }
}

}  // namespace
}  // namespace gpserve
