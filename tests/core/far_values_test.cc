// Predictors that are blank, or far from the rest of their column.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Faults;
using messy::kUnchecked;
using messy::Normal;
using messy::Observation;
using messy::Rounded;
using messy::Sample;
using messy::Tabulate;
using messy::Uniform;
using messy::Whole;
using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::Generate;
using synthetic::Must;
using synthetic::NormalLoss;
using synthetic::Row;
using synthetic::TableOf;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Gaps, ABlankIsAnsweredSmoothlyHoweverFewTrainingHad) {
  const auto law = [](Row x, Random& random) {
    return (4 * std::erf(x[0])) + x[1] + (0.05 * random.Normal());
  };
  Columns fresh = Generate(800, 2, law, 2);
  std::ranges::fill(fresh[0].numbers, NAN);
  for (const int blanks : {0, 1, 4, 12, 30, 200}) {
    SCOPED_TRACE(blanks);
    Columns columns = Generate(700, 2, law);
    std::fill_n(columns[0].numbers.begin(), blanks, NAN);
    // It is nearly uniform, over a range of 6.7.
    const Scores scores = Evaluate(*FitY(columns).model, fresh).scores;
    EXPECT_LT(scores.log_loss, std::log(6.7) + 0.35);
    EXPECT_NEAR(scores.coverage[2].observed, 0.92, 0.08);
  }
}

TEST(FarValues, ARepeatedOneMayBeAStateOfItsOwn) {
  Columns columns = Generate(500, 1, synthetic::Wave);
  for (size_t i = 0; i < 500; i += 3) {
    columns[0].numbers[i] = i % 2 == 0 ? -999 : 99'999;
    columns[1].numbers[i] = (i % 2 == 0 ? 2 : -2) + (columns[1].numbers[i] / 10);
  }
  const Fitted fitted = FitY(columns);
  EXPECT_THAT(fitted.summary.columns[0].note, AllOf(HasSubstr("-999"), HasSubstr("99999")));
  EXPECT_THAT(Faults(fitted, Generate(1000, 1, synthetic::Wave, 2),
                     {.loss = NormalLoss(0.2) + 0.08, .optimism = kUnchecked}),
              IsEmpty());
  EXPECT_THAT(Must(fitted.model->ConditionalDensity(TableOf({{"x1", {-999, 99'999}}}), {})).mean,
              testing::Pointwise(testing::DoubleNear(0.1), {2.0, -2.0}));
}

TEST(FarValues, BulkOrdersWeighWhatTheirSizeSays) {
  const auto orders = [](size_t rows, double bulk, uint64_t seed) {
    return Tabulate(rows, seed, [&](size_t /*row*/, Random& random) -> Observation {
      const double bricks =
          random.Uniform() < bulk ? 600 * Whole(1, 2, random) : Whole(1, 50, random);
      return {{{"bricks", bricks}, {"distance", random.Uniform()}},
              Normal(3 * bricks, 2 + (0.03 * bricks), random)};
    });
  };
  const Fitted fitted = FitY(orders(500, 0.05, 1).columns);
  const Sample bulk = orders(300, 1, 2);
  EXPECT_THAT(Faults(fitted, bulk.columns,
                     {.loss = bulk.true_loss + 0.8, .optimism = kUnchecked, .coverage_error = 0.2}),
              IsEmpty());
  const Table nearly = TableOf({{"bricks", {590, 1190}}, {"distance", {0.5, 0.5}}});
  EXPECT_THAT(
      Must(fitted.model->ConditionalDensity(nearly, {.quantiles = {0.5}})).quantiles[0].value,
      testing::Pointwise(testing::DoubleNear(200), {1770.0, 3570.0}));
  const Sample usual = orders(1000, 0.05, 3);
  EXPECT_THAT(Faults(fitted, usual.columns, {.loss = usual.true_loss + 0.2}), IsEmpty());
}

TEST(FarValues, OneJustUnderACapIsAnsweredLikeTheCap) {
  // A call is cut off after an hour, and those calls seldom solved the problem.
  const auto call = [](size_t /*row*/, Random& random) -> Observation {
    const bool cut_off = random.Uniform() < 0.15;
    return {{{"seconds", cut_off ? 3600 : Rounded(Uniform(20, 120, random), 2)},
             {"queue", random.Normal()}},
            Bernoulli(cut_off ? 0.08 : 0.9, random)};
  };
  const Fitted fitted = FitY(Tabulate(600, 1, call).columns);
  const Table asked = TableOf({{"seconds", {70, 3590, 3600}}, {"queue", {0, 0, 0}}});
  EXPECT_THAT(Must(fitted.model->PredictProba(asked, {})).classes[1].probability,
              testing::Pointwise(testing::DoubleNear(0.15), {0.9, 0.08, 0.08}));
}

}  // namespace
}  // namespace gpserve
